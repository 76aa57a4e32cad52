"""How far the register moved: positive towards formal, negative towards casual."""

import re
from statistics import fmean

from feedback.domain.edits.change import Side
from feedback.domain.edits.draft import Sentence
from feedback.domain.edits.words import is_contraction, spelt_out

_EMOJI = re.compile(r"[\U0001f300-\U0001faff\u2600-\u27bf]|(?<!\S)[:;]-?[)D(P](?!\w)|!!|\?!")
# A sentence that only comes or goes shows little of the register; one that is reworded shows more.
_PASSING_WEIGHT = 0.4


def formality_shift(old: Side, new: Side) -> float:
    """In units of about one listed phrase."""
    body = _register(new, old) - _register(old, new) + _spelt_out(old, new) - _spelt_out(new, old)
    if abs(body) < 1:
        return 0
    frame = _frame_register(new) - _frame_register(old) + _exclaims(old) - _exclaims(new)
    return body + (_clamped(frame, 1) + _clamped(int(2 * _word_length_shift(old, new)), 2)) / 2


def _register(side: Side, other: Side) -> float:
    # A much longer text has more formal words at the same register.
    is_contrast = sum(map(_casualness, other.changed)) > sum(map(_casualness, side.changed))
    scale = 1 if is_contrast else min(1, 1.5 * other.size / max(side.size, 1))
    is_replaced = len(other.changed) >= len(side.changed) or (is_contrast and other.size > 3)
    phrasing = sum(
        (scale * one.count("formal") - _casualness(one))
        * (1 if is_replaced or one in side.reworded else _PASSING_WEIGHT)
        for one in side.changed
    )
    emoji = sum(len(_EMOJI.findall(sentence.text)) for sentence in side.changed)
    return phrasing - (emoji + 1 if emoji else 0)


def _casualness(sentence: Sentence) -> float:
    return sentence.count("casual") + 1.5 * sentence.count("slang")


def _frame_register(side: Side) -> float:
    parts = side.draft.greeting, side.draft.closing
    return sum(part.count("formal") - _casualness(part) for part in parts)


def _exclaims(side: Side) -> bool:
    return any(sentence.text.endswith("!") for sentence in side.reworded)


def _clamped(value: float, bound: int) -> float:
    return max(-bound, min(value, bound))


def _word_length_shift(old: Side, new: Side) -> float:
    """Formal words are longer, whether or not a list has them."""
    before, after = ([len(word) for one in s.reworded for word in one.words] for s in (old, new))
    return fmean(after) - fmean(before) if min(len(before), len(after)) >= 6 else 0


def _spelt_out(side: Side, other: Side) -> float:
    """Contractions of one side that the other writes in full, or does without."""
    mine, theirs = _contractions(side), _contractions(other)
    if len(mine) <= len(theirs):
        return 0
    prose = " ".join(" ".join(sentence.words) for sentence in other.changed)
    in_full = sum(" ".join(spelt_out(word)) in prose.replace("cannot", "can not") for word in mine)
    return min(in_full, len(mine) - len(theirs)) + (0.5 if not theirs and other.reworded else 0)


def _contractions(side: Side) -> list[str]:
    return [word for one in side.changed for word in one.words if is_contraction(word)][:20]
