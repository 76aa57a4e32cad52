"""The labels of one edit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from feedback.domain.edits.arguments import (
    MAX_PATHS,
    Difference,
    changed_texts,
    differences,
    text_of,
)
from feedback.domain.edits.change import compare
from feedback.domain.edits.figures import replaces_a_figure
from feedback.domain.edits.lexicon import DEFAULT_LEXICON, Lexicon
from feedback.domain.edits.structure import changes_structure
from feedback.domain.edits.text import Tidy, excerpts, tidier_for
from feedback.domain.edits.wording import wording_labels

LABELS = (
    "reduce_length",
    "increase_length",
    "add_formality",
    "remove_formality",
    "add_warmth",
    "remove_warmth",
    "strengthen_tone",
    "soften_tone",
    "add_deadline",
    "remove_deadline",
    "add_call_to_action",
    "remove_call_to_action",
    "add_relationship_context",
    "remove_relationship_context",
    "change_greeting",
    "change_closing",
    "change_structure",
    "change_number",
    "change_link",
    "other",
)
SHORTER = 0.7
LONGER = 1.5


@dataclass(frozen=True)
class EditSummary:
    labels: list[str]
    length_ratio: float | None
    original_words: int
    corrected_words: int
    changed_paths: list[str]


def label_edit(original: Any, corrected: Any, lexicon: Lexicon = DEFAULT_LEXICON) -> EditSummary:
    """Of two texts, or of two sets of tool arguments."""
    texts = text_of(original), text_of(corrected)
    tidy = tidier_for(*texts)
    before, after = map(tidy, texts)
    changes: list[Difference] = []
    if isinstance(original, str) and isinstance(corrected, str):
        differs = before != after
        labels = {*_length_labels(before, after), *_text_labels(*excerpts(before, after), lexicon)}
    else:
        changes, is_complete = differences(original, corrected, tidy)
        differs = bool(changes) or (not is_complete and original != corrected)
        labels = set(_argument_labels(changes, lexicon, tidy))
        if any(_is_prose(change.before) or _is_prose(change.after) for change in changes):
            labels.update(_length_labels(before, after))
    return EditSummary(
        labels=[label for label in LABELS if label in labels] or (["other"] if differs else []),
        length_ratio=len(after) / len(before) if before else None,
        original_words=len(before.split()),
        corrected_words=len(after.split()),
        changed_paths=sorted(change.path for change in changes[:MAX_PATHS] if change.at),
    )


def _length_labels(before: str, after: str) -> Iterator[str]:
    if before and len(after) / len(before) < SHORTER:
        yield "reduce_length"
    if after and (not before or len(after) / len(before) > LONGER):
        yield "increase_length"


def _text_labels(before: str, after: str, lexicon: Lexicon) -> Iterator[str]:
    if before == after:
        return
    old, new = compare(before, after, lexicon)
    yield from wording_labels(old, new)
    changes = {
        "change_greeting": old.draft.greeting.words != new.draft.greeting.words,
        "change_closing": old.draft.closing.words != new.draft.closing.words,
        "change_structure": changes_structure(old, new),
        "change_number": replaces_a_figure(old, new),
        "change_link": old.draft.links != new.draft.links,
    }
    yield from (label for label, applies in changes.items() if applies)


def _argument_labels(changes: list[Difference], lexicon: Lexicon, tidy: Tidy) -> Iterator[str]:
    if any(_is_number(change.before) and _is_number(change.after) for change in changes):
        yield "change_number"
    for before, after in changed_texts(changes, tidy):
        yield from _text_labels(before, after, lexicon)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and " " in value.strip()
