"""Getting events to the desk or, failing that, to the spool."""

import logging
from collections.abc import Sequence

from feedback.client.background.spool import EventSpool
from feedback.client.batches import Body, Outcome, send_batches
from feedback.client.connection import Connection
from feedback.client.errors import Conflict, DeskError, Forbidden, Invalid, Malformed, TooLarge

logger = logging.getLogger(__name__)

#: Sending again would be refused again.
_FINAL = (Conflict, Forbidden, Invalid, Malformed, TooLarge)
_FILES_PER_BATCH = 50


class Sender:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._spool = EventSpool(connection.address)
        self._has_warned = False

    def has_backlog(self) -> bool:
        return bool(self._spool.files())

    def send(self, bodies: Sequence[Body]) -> list[Body]:
        """Returns those that are worth sending again."""
        outcomes: Sequence[Outcome]
        try:
            outcomes = send_batches(self._connection, bodies, tries=1)
        except DeskError as error:
            outcomes = [error] * len(bodies)
        if refusals := [outcome for outcome in outcomes if isinstance(outcome, _FINAL)]:
            logger.warning("The desk refused %d captured events: %s", len(refusals), refusals[0])
        unsent = [pair for pair in zip(bodies, outcomes, strict=True) if _may_pass(pair[1])]
        if unsent and not self._has_warned:
            logger.warning("Captured events wait in %s: %s", self._spool.folder, unsent[0][1])
        self._has_warned = bool(unsent)
        return [body for body, _ in unsent]

    def keep(self, bodies: Sequence[Body]) -> bool:
        """Whether they are safely on disk."""
        try:
            if bodies:
                self._spool.add(bodies)
        except OSError as error:
            logger.warning("Captured events cannot be spooled; set FEEDBACK_SPOOL_DIR: %s", error)
            return False
        return True

    def send_some_backlog(self) -> bool:
        """Whether the desk took what was tried."""
        paths = self._spool.files()[:_FILES_PER_BATCH]
        if self.send([body for path in paths for body in self._spool.read(path)]):
            return False
        for path in paths:
            path.unlink(missing_ok=True)
        return True


def _may_pass(outcome: Outcome) -> bool:
    return isinstance(outcome, DeskError) and not isinstance(outcome, _FINAL)
