"""The labels of one edit."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from feedback.domain.edits.arguments import (
    MAX_PATHS,
    ValueChange,
    changed_texts,
    differences,
    text_of,
)
from feedback.domain.edits.lexicon import DEFAULT_LEXICON, Lexicon
from feedback.domain.edits.sentences import ParsedText, Sentence, Side, compare
from feedback.domain.edits.text import Tidy, excerpts, tidier_for, words_of
from feedback.domain.edits.wording import wording_labels

_NUMBER_WORDS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
)
_NUMBER_OF_WORD = {name: str(value) for value, name in enumerate(_NUMBER_WORDS.split(), 1)}
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DECORATION = re.compile(r"(?<=\d)(?:[.:]00)?(?:st|nd|rd|th|am|pm)?$")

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
_SHORTER = 0.7
_LONGER = 1.5
_NUMBER_OF_WORD |= {"twenty": "20", "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60"}
_NUMBER_OF_WORD |= {"ninety": "90"}


@dataclass(frozen=True)
class EditSummary:
    labels: list[str]
    length_ratio: float | None
    original_words: int
    corrected_words: int
    changed_paths: list[str]


def label_edit(original: Any, corrected: Any, lexicon: Lexicon = DEFAULT_LEXICON) -> EditSummary:
    """Labels the change between two texts, or between two sets of tool arguments."""
    texts = text_of(original), text_of(corrected)
    tidy = tidier_for(*texts)
    before, after = map(tidy, texts)
    changes: list[ValueChange] = []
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
    if before and len(after) / len(before) < _SHORTER:
        yield "reduce_length"
    if after and (not before or len(after) / len(before) > _LONGER):
        yield "increase_length"


def _text_labels(before: str, after: str, lexicon: Lexicon) -> Iterator[str]:
    if before == after:
        return
    old, new = compare(before, after, lexicon)
    yield from wording_labels(old, new)
    changes = {
        "change_greeting": old.draft.greeting.words != new.draft.greeting.words,
        "change_closing": old.draft.closing.words != new.draft.closing.words,
        "change_structure": _changes_structure(old, new),
        "change_number": _replaces_a_number(old, new),
        "change_link": old.draft.links != new.draft.links,
    }
    yield from (label for label, applies in changes.items() if applies)


def _argument_labels(changes: list[ValueChange], lexicon: Lexicon, tidy: Tidy) -> Iterator[str]:
    if any(_is_number(change.before) and _is_number(change.after) for change in changes):
        yield "change_number"
    for before, after in changed_texts(changes, tidy):
        yield from _text_labels(before, after, lexicon)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and " " in value.strip()


class _Number(NamedTuple):
    value: str
    before: str
    after: str
    is_reworded: bool


def _replaces_a_number(old: Side, new: Side) -> bool:
    """A number that is only added or removed with its whole sentence does not count."""
    before, after = _numbers(old), _numbers(new)
    return _differ_in_one_place(before, after) or bool(
        _surroundings(before, after) & _surroundings(after, before)
    )


def _differ_in_one_place(before: list[_Number], after: list[_Number]) -> bool:
    old, new = _by_place(before), _by_place(after)
    return any(old[at] - new[at] and new[at] - old[at] for at in old.keys() & new.keys())


def _by_place(numbers: list[_Number]) -> dict[tuple[str, str], set[str]]:
    places: dict[tuple[str, str], set[str]] = {}
    for number in numbers:
        if number.is_reworded or bool(number.before) == bool(number.after):
            places.setdefault((number.before, number.after), set()).add(number.value)
    return places


def _surroundings(numbers: list[_Number], others: list[_Number]) -> set[tuple[str, str]]:
    """The words next to the numbers that the other side lacks."""
    lost = Counter(one.value for one in numbers) - Counter(one.value for one in others)
    return {
        neighbour
        for number in numbers
        if number.is_reworded and number.value in lost
        for neighbour in (("before", number.before), ("after", number.after))
        if neighbour[1]
    }


def _numbers(side: Side) -> list[_Number]:
    return [number for one in side.changed for number in _numbers_in(one, one in side.reworded)]


def _numbers_in(sentence: Sentence, is_reworded: bool) -> Iterator[_Number]:
    text = re.sub(r"[$\u20ac\u00a3\u00a5]", " money ", sentence.text).replace("%", " percent ")
    words = ["", *words_of(text), ""]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word in _NUMBER_OF_WORD:
            yield _Number(_NUMBER_OF_WORD[word], before, after, is_reworded)
        elif not word.isalpha() and any(map(str.isdigit, word)):
            value = _DECORATION.sub("", _THOUSANDS.sub("", word))
            yield _Number(value, before, after, is_reworded)


def _changes_structure(old: Side, new: Side) -> bool:
    """Whether the layout changed. Adding or removing a paragraph does not change it."""
    if _layout(old.draft) != _layout(new.draft):
        return True
    forwards, backwards = _counterparts(old, new), _counterparts(new, old)
    places = sorted(
        (one.paragraph, other.paragraph)
        for one, other in forwards.items()
        if backwards.get(other) is one
    )
    # Paragraphs that are kept as they were pair off one to one, in order.
    return any(
        after < before or (first == second) != (before == after)
        for (first, before), (second, after) in pairwise(places)
    )


def _layout(draft: ParsedText) -> tuple[set[bool], bool, bool]:
    return draft.list_kinds, draft.has_fields, draft.has_headings


def _counterparts(side: Side, other: Side) -> dict[Sentence, Sentence]:
    """Pairs each sentence with the sentence on the other side that it clearly matches."""
    by_text = _unique([(one.text, one) for one in other.draft.sentences])
    by_stem = _unique([(stem, one) for one in other.reworded for stem in one.topic])
    pairs = {one: by_text[one.text] for one in side.draft.sentences if one.text in by_text}
    for sentence in side.reworded:
        shared = Counter(by_stem[stem] for stem in sentence.topic if stem in by_stem)
        for best, count in shared.most_common(1):
            if count >= 2 and 2 * count > shared.total():
                pairs[sentence] = best
    return pairs


def _unique(entries: list[tuple[str, Sentence]]) -> dict[str, Sentence]:
    counts = Counter(key for key, _ in entries)
    return {key: sentence for key, sentence in entries if counts[key] == 1}
