"""Getting a signal ready to store: all that needs no lock."""

from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from feedback.domain.edits import holds_phrase, label_edit, removed_phrases, text_of
from feedback.domain.signals import EDIT, SignalAction
from feedback.learning.models import Signal
from feedback.learning.models.signals import kind_id
from feedback.learning.policy import LearningSettings

#: The watch list is looked for in this many characters of a text.
_WATCHED_LENGTH = 20_000


@dataclass(frozen=True)
class Draft:
    """An unsaved signal that lacks only what the log and the rules will give it."""

    signal: Signal
    meaning: SignalAction
    #: An imported signal stays retracted, even if its correction is not in the file.
    retracted_by: UUID | None = None


def draft(
    project_id: UUID, meaning: SignalAction, settings: LearningSettings, **columns: Any
) -> Draft:
    """The `payload` among the columns is already redacted."""
    signal = Signal(
        project_id=project_id,
        explicitness=meaning.explicitness.value,
        polarity=meaning.polarity.value,
        **columns,
    )
    signal.kind_id = kind_id(project_id, signal.kind)
    if signal.action == EDIT:
        _read_edit(signal, settings)
    return Draft(signal, meaning)


def _read_edit(signal: Signal, settings: LearningSettings) -> None:
    original, corrected = (signal.payload.get(name, "") for name in ("original", "corrected"))
    signal.edit_figures = asdict(label_edit(original, corrected, settings.lexicon))
    signal.edit_labels = signal.edit_figures.pop("labels")
    signal.removed_phrases = removed_phrases(original, corrected)
    before, after = text_of(original)[:_WATCHED_LENGTH], text_of(corrected)
    signal.watched_phrases = [
        phrase
        for phrase in settings.watch_list
        if holds_phrase(before, phrase) and not holds_phrase(after, phrase)
    ]
