"""The answers of one turn, and how each of them ends."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn
from uuid import UUID

from feedback.client.resuming import outcomes
from feedback.client.resuming.outcomes import BatchOutcome
from feedback.client.resuming.targets import Turn
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Outcome, Sighting
from reviews.delivery.langgraph_server import causes


class Stop(Exception):
    """The try is over. Answers that have no outcome by now go on waiting."""


class Batch:
    def __init__(self, turn: Turn) -> None:
        self.all = [turn.delivery, *turn.others]
        #: By interrupt id, the answers that are still on their way.
        self.open: dict[str, Assignment] = {}
        for delivery in self.all:
            self.open.setdefault(delivery.interrupt_id, delivery)
        self._ended: dict[UUID, Outcome] = {}
        self._waits_because = causes.BEHIND_OTHERS

    @property
    def first(self) -> list[str]:
        """Flagging it holds the rest back, and one Retry then takes them all."""
        return list(self.open)[:1]

    def end(self, interrupt_ids: Iterable[str], state: Any, cause: str | None, **more: Any) -> None:
        for interrupt_id in list(interrupt_ids):
            if delivery := self.open.pop(interrupt_id, None):
                self._ended[delivery.id] = Outcome(state=state, cause=cause, **more)

    def stop(self, state: str, cause: str, **more: Any) -> NoReturn:
        self.end(self.first, state, cause, **more)
        raise Stop

    def wait(self, cause: str) -> NoReturn:
        self._waits_because = cause
        raise Stop

    def accepts(self, interrupt_id: str, risk: str) -> bool:
        return risk in _accepted_by(self.open[interrupt_id])

    def hold(self, interrupt_ids: Iterable[str], risk: str, cause: str) -> bool:
        """Flag those for which nobody has accepted this risk. False if there are none."""
        held = [each for each in interrupt_ids if not self.accepts(each, risk)]
        for each in held:
            # A delivery remembers one override, so that one names the earlier risks too.
            override = "+".join(sorted({risk, *_accepted_by(self.open[each])}))
            self.end([each], "needs_operator", cause, override=override)
        return bool(held)

    def hold_all(self, risk: str, cause: str) -> None:
        if self.hold(self.first, risk, cause):
            raise Stop

    def outcome(self, look: Callable[[], Sighting]) -> BatchOutcome:
        others = dict(self._ended)
        first = others.pop(self.all[0].id, Outcome(state="waiting", cause=self._waits_because))
        fields = {name: value for name, value in first if name not in {"state", "thread"}}
        return BatchOutcome(**dict(outcomes.ended(first.state, look, **fields)), others=others)


def _accepted_by(delivery: Assignment) -> list[str]:
    return delivery.overridden.split("+") if delivery.overridden else []
