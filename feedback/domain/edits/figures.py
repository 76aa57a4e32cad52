"""Whether a figure was replaced by another, and did not merely come or go with its sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from feedback.domain.edits.change import Side
from feedback.domain.edits.draft import Sentence
from feedback.domain.edits.words import words_of

_NAMES = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_NAMED = {name: str(value) for value, name in enumerate(_NAMES.split(), 1)}
_NAMED |= {"twenty": "20", "thirty": "30", "forty": "40", "fifty": "50", "sixty": "60"}
_NAMED |= {"ninety": "90"}
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_DECORATION = re.compile(r"(?<=\d)(?:[.:]00)?(?:st|nd|rd|th|am|pm)?$")


class Figure(NamedTuple):
    value: str
    before: str
    after: str
    is_reworded: bool


def replaces_a_figure(old: Side, new: Side) -> bool:
    before, after = _figures(old), _figures(new)
    return _differ_in_one_place(before, after) or bool(
        _surroundings(before, after) & _surroundings(after, before)
    )


def _differ_in_one_place(before: list[Figure], after: list[Figure]) -> bool:
    old, new = _by_place(before), _by_place(after)
    return any(old[at] - new[at] and new[at] - old[at] for at in old.keys() & new.keys())


def _by_place(figures: list[Figure]) -> dict[tuple[str, str], set[str]]:
    places: dict[tuple[str, str], set[str]] = {}
    for figure in figures:
        if figure.is_reworded or bool(figure.before) == bool(figure.after):
            places.setdefault((figure.before, figure.after), set()).add(figure.value)
    return places


def _surroundings(figures: list[Figure], others: list[Figure]) -> set[tuple[str, str]]:
    """The words next to the figures that the other side lacks."""
    lost = Counter(one.value for one in figures) - Counter(one.value for one in others)
    return {
        neighbour
        for figure in figures
        if figure.is_reworded and figure.value in lost
        for neighbour in (("before", figure.before), ("after", figure.after))
        if neighbour[1]
    }


def _figures(side: Side) -> list[Figure]:
    return [figure for one in side.changed for figure in _read(one, one in side.reworded)]


def _read(sentence: Sentence, is_reworded: bool) -> Iterator[Figure]:
    text = re.sub(r"[$\u20ac\u00a3\u00a5]", " money ", sentence.text).replace("%", " percent ")
    words = ["", *words_of(text), ""]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        if word in _NAMED:
            yield Figure(_NAMED[word], before, after, is_reworded)
        elif not word.isalpha() and any(map(str.isdigit, word)):
            value = _DECORATION.sub("", _THOUSANDS.sub("", word))
            yield Figure(value, before, after, is_reworded)
