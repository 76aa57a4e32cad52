"""One try at sending, and what becomes of the records that the desk did not take."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from feedback.client import errors
from feedback.client.errors import DeskError
from feedback.client.spool.folders import EVENTS, PROVENANCE, REFUSED, Spool
from feedback.client.spool.items import FileItem, Record, SpoolItem

logger = logging.getLogger(__name__)

#: Gives each record's error, or None. It raises if the call fails as a whole.
Send: TypeAlias = Callable[[list[Record]], Sequence[DeskError | None]]

#: After these errors no other item would fare better, so the whole spool waits.
_OUTAGES = (errors.Unavailable, errors.Unauthorized, errors.Misconfigured)
_BUSY = (errors.ThreadBusy, errors.LeaseLost)
#: After these errors, sending again would be refused again.
_FINAL = (errors.Conflict, errors.Invalid, errors.Malformed, errors.TooLarge)

FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 600.0
_BUSY_RETRY_SECONDS = 1.0
# Splitting stops at this many items, or a desk that fails every call would leave each record in a
# file of its own.
_SPLITS_UP_TO_ITEMS = 1000
_NOUNS = {EVENTS: "Captured failures", PROVENANCE: "Provenance records"}


@dataclass(frozen=True)
class Retry:
    failures: int = 0
    due_at: float = 0

    def after_failure(self) -> "Retry":
        pause = min(FIRST_RETRY_SECONDS * 2 ** min(self.failures, 20), _LONGEST_RETRY_SECONDS)
        return Retry(self.failures + 1, time.monotonic() + pause)


def job_of(item: SpoolItem) -> str:
    """The key of the items that are sent together: one batch, or all the notes on one thread."""
    return item.name if item.subject in _NOUNS else item.subject


class Attempts:
    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        #: The retries of the jobs that have failed, by `job_of`.
        self.retries: dict[str, Retry] = {}
        #: The subjects for which something did not arrive. A flush reports and clears them.
        self.shortfalls: set[str] = set()
        self._said: set[object] = set()

    def retry_of(self, item: SpoolItem) -> Retry:
        return self.retries.get(job_of(item), Retry())

    def save(self, subject: str, records: Sequence[Record]) -> SpoolItem | None:
        """Save to a file, or else in memory.

        None if both fail. The caller must release the item.
        """
        fault = None
        try:
            if self._spool.address:
                return self._spool.write(subject, records)
        except OSError as error:
            fault = error
        item = self._spool.remember(subject, records)
        if item is None:
            self.lose(subject, f"the memory for them is full, and they cannot be spooled ({fault})")
        return item

    def make(self, items: list[SpoolItem], send: Send) -> None:
        """Send the items. Raises in an outage, while any other error affects only these items."""
        job, retry = job_of(items[0]), self.retry_of(items[0])
        try:
            if all(item.claim() for item in items):
                self._send(items, send)
            else:
                self._come_back_soon(items[0])
        except FileNotFoundError:  # Another process has just sent it.
            pass
        except _OUTAGES:
            # The job goes behind the others, in case it is what brings the desk down.
            self.retries[job] = Retry(retry.failures + 1)
            raise
        except Exception as error:
            self._retry_later(items, retry, error)
        finally:
            for item in items:
                item.release()

    def lose(self, subject: str, cause: str) -> None:
        self.shortfalls.add(subject)
        self.say_once(cause, logging.ERROR, f"{_noun(subject)} are dropped: {cause}.")

    def say_once(self, topic: object, level: int, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            logger.log(level, "%s", message)

    def forget_what_was_said(self) -> None:
        self._said.clear()

    def _send(self, items: list[SpoolItem], send: Send) -> None:
        items, records = self._read(items)
        if not items:
            return None
        retry = self.retry_of(items[0])
        try:
            outcomes = send(records)
        except (*_OUTAGES, errors.Forbidden):
            raise
        except DeskError as error:
            if len(records) > 1 and self._may_split(items[0]):
                # One record may be the cause, and halving finds it.
                half = len(records) // 2
                return self._replace(items, [records[:half], records[half:]], retry, error)
            outcomes = [error] * len(records)
        failed = [(r, error) for r, error in zip(records, outcomes, strict=True) if error]
        # Erased records are dropped, or the spool would keep what the desk has erased.
        failed = [pair for pair in failed if not isinstance(pair[1], errors.AlreadyErased)]
        if any(isinstance(error, _BUSY) for _, error in failed):
            return self._come_back_soon(items[0])
        if refused := [pair for pair in failed if isinstance(pair[1], _FINAL)]:
            self._set_aside(items[0], [record for record, _ in refused], refused[0][1])
        kept = [pair for pair in failed if not isinstance(pair[1], _FINAL)]
        if not kept:
            return _remove(items)
        if len(kept) == len(records):
            return self._retry_later(items, retry, kept[0][1])
        return self._replace(items, [[record for record, _ in kept]], retry, kept[0][1])

    def _read(self, items: list[SpoolItem]) -> tuple[list[SpoolItem], list[Record]]:
        whole, records = [], []
        for item in items:
            try:
                records += item.read()
                whole.append(item)
            except ValueError:
                assert isinstance(item, FileItem)  # noqa: S101
                kept_as = item.path.rename(f"{item.path}{REFUSED}")
                logger.error("A spooled file is damaged, and is kept as %s.", kept_as)
        return whole, records

    def _may_split(self, item: SpoolItem) -> bool:
        is_batch = item.subject in _NOUNS
        return is_batch and len(self._spool.waiting(item.subject)) < _SPLITS_UP_TO_ITEMS

    def _come_back_soon(self, item: SpoolItem) -> None:
        due_at = time.monotonic() + _BUSY_RETRY_SECONDS
        self.retries[job_of(item)] = Retry(self.retry_of(item).failures, due_at)

    def _retry_later(self, items: list[SpoolItem], retry: Retry, error: Exception) -> None:
        self.retries |= {job_of(item): retry.after_failure() for item in items}
        subject, cause = items[0].subject, cause_of(error)
        self.shortfalls.add(subject)
        place = self._spool.folder if isinstance(items[0], FileItem) else "memory"
        message = f"{_noun(subject)} are kept in {place}, and will be tried again: {cause}"
        self.say_once((_noun(subject), cause), logging.ERROR, message)

    def _replace(
        self, items: list[SpoolItem], parts: list[list[Record]], retry: Retry, error: DeskError
    ) -> None:
        """The parts are saved first, so a crash in between can only send a record twice."""
        # A file is never replaced by memory. If the disk is full, `write` raises and the file
        # stays.
        save = self._spool.write if isinstance(items[0], FileItem) else self._spool.remember
        saved: list[SpoolItem] = []
        with suppress(OSError):
            for item in filter(None, (save(items[0].subject, part) for part in parts)):
                saved.append(item)
                item.release()
        if len(saved) < len(parts):
            _remove(saved)
            return self._retry_later(items, retry, error)
        self._retry_later(saved, retry, error)
        return _remove(items)

    def _set_aside(self, source: SpoolItem, records: list[Record], error: DeskError) -> None:
        subject, fate = source.subject, "dropped, as there is no folder for them"
        self.shortfalls.add(subject)
        if isinstance(source, FileItem):
            item = self._spool.write(subject + REFUSED, records)
            item.release()
            fate = f"kept as {item.path}"
        count = len(records)
        logger.error(
            "%s: the desk refused %d, which are %s. %s", _noun(subject), count, fate, error
        )


def cause_of(error: Exception) -> str:
    """The error's text if it is the desk's or the system's.

    Another might quote the agent's data.
    """
    return str(error) if isinstance(error, DeskError | OSError) else type(error).__name__


def _noun(subject: str) -> str:
    return _NOUNS.get(subject, "Unreported threads")


def _remove(items: list[SpoolItem]) -> None:
    for item in items:
        item.remove()
