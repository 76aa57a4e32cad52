"""Signals as rows of a list, and as they appear on their event's page."""

from dataclasses import dataclass

from feedback.client.documents import compact, plain_text
from feedback.domain.actors import Actor, Via
from feedback.domain.signals import APPROVE, REJECT
from feedback.learning.console import words
from feedback.learning.models import Signal
from feedback.learning.queries.corrections import history_of
from feedback.learning.queries.signals import signals_of
from feedback.records.models import Event

_LONGEST_GLIMPSE = 200
_MARKS = {"positive": ("good", "check"), "negative": ("bad", "cross")}
_OWN_MARKS = {"edit": ("warn", "pencil"), "expired": ("quiet", "clock")}
_THUMBS = {APPROVE: "Thumbs up", REJECT: "Thumbs down"}


@dataclass(frozen=True)
class SignalRow:
    signal: Signal

    @property
    def mark(self) -> tuple[str, str]:
        """A tone and an icon."""
        usual = _MARKS.get(self.signal.polarity, ("quiet", "reply"))
        return _OWN_MARKS.get(self.signal.action, usual)

    @property
    def name(self) -> str:
        thumb = _THUMBS.get(self.signal.action) if self.signal.channel == Via.BUTTON else None
        return thumb or words.spaced(self.signal.action)

    @property
    def standing(self) -> str:
        if self.signal.is_counted:
            return "Counts"
        if self.signal.is_corrected:
            return "Replaced"
        return "Retracted" if self.signal.retracted_by else "Erased"

    @property
    def labels(self) -> list[str]:
        return [words.spaced(label) for label in self.signal.edit_labels]

    @property
    def reason(self) -> str:
        return _glimpse_of(self.signal.payload.get("reason") or "")

    @property
    def glimpse(self) -> str:
        said = map(self.signal.payload.get, ("reason", "original", "text", "response"))
        return _glimpse_of(next(filter(None, said), self.signal.artifact_id))


def _glimpse_of(value: object) -> str:
    text = value if isinstance(value, str) else compact(value)
    return plain_text(text[: _LONGEST_GLIMPSE + 1], longest=_LONGEST_GLIMPSE)


def signals_on(event: Event, *, actor: Actor) -> list[SignalRow]:
    """An event's own signals or, if it has just one, that one's chain of corrections."""
    own = list(signals_of(actor).filter(event=event).order_by("position"))
    return [*map(SignalRow, history_of(own[0], actor=actor) if len(own) == 1 else own)]
