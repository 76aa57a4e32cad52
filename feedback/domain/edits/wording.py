"""Labels that rest on the phrase lists. Each measure is positive for more, negative for less."""

import re
from collections.abc import Callable, Iterator
from statistics import fmean

from feedback.domain.edits.sentences import Sentence, Side
from feedback.domain.edits.text import CLAUSE, is_contraction, spelt_out

_EMOJI = re.compile(r"[\U0001f300-\U0001faff\u2600-\u27bf]|(?<!\S)[:;]-?[)D(P](?!\w)|!!|\?!")
# An added or removed sentence says less about formality than a reworded one.
_PASSING_WEIGHT = 0.4

_WARMTH = ("thanks", "apologies", "empathy", "good_wishes")
_CLEARLY = 2
_BEYOND_DOUBT = 3


def wording_labels(old: Side, new: Side) -> Iterator[str]:
    formality, tone = _register_and_tone(old, new)
    requests = _request_shift(old, new, bool(formality or tone))
    measures = {
        ("add_formality", "remove_formality"): formality,
        ("add_warmth", "remove_warmth"): _warmth_shift(old, new, bool(formality)),
        ("strengthen_tone", "soften_tone"): tone,
        ("add_deadline", "remove_deadline"): _presence_shift(old, new, _sets_deadline),
        ("add_call_to_action", "remove_call_to_action"): requests,
        ("add_relationship_context", "remove_relationship_context"): _presence_shift(
            old, new, _recalls_history
        ),
    }
    for (more, less), shift in measures.items():
        if shift:
            yield more if shift > 0 else less


def _presence_shift(old: Side, new: Side, holds: Callable[[Sentence], bool]) -> int:
    return any(map(holds, new.changed)) - any(map(holds, old.changed))


def _sets_deadline(sentence: Sentence) -> bool:
    found = sentence.found
    times = {span.start for span in found.get("times", ())}
    if sentence.count("deadlines") or any(s.end in times for s in found.get("time_limits", ())):
        return True
    # "Tomorrow" is a deadline in an order or a promise, but not in an invitation or in news.
    is_near = sentence.count("near_times") and not sentence.text.endswith("?")
    return bool(is_near and (sentence.count("promises") or _asks(sentence)))


def _asks(sentence: Sentence) -> bool:
    if sentence.count("requests"):
        return True
    orders = {span.start for span in sentence.found.get("imperatives", ())}
    openings = {span.end for span in sentence.found.get("imperative_leads", ())}
    openings.update(at + 1 for at, term in enumerate(sentence.terms) if term == CLAUSE)
    is_question = sentence.text.endswith("?") and sentence.count("inviting_questions")
    return bool(orders & openings or is_question)


def _recalls_history(sentence: Sentence) -> bool:
    is_past_encounter = sentence.count("encounters") and sentence.count("past_times")
    return bool(is_past_encounter or sentence.count("shared_history"))


def _warmth_shift(old: Side, new: Side, is_recast: bool) -> int:
    before, after = _warmth(old), _warmth(new)
    # A change of formality rewords the courtesies too, and seldom one for one.
    if is_recast and before and after and abs(after - before) < _CLEARLY:
        return 0
    return after - before


def _warmth(side: Side) -> int:
    return sum(bool(sentence.count(name)) for sentence in side.changed for name in _WARMTH)


def _register_and_tone(old: Side, new: Side) -> tuple[float, float]:
    """Formality and tone share words, so if one clearly changed, the other needs more evidence."""
    formality, tone = _formality_shift(old, new), _firmness(new) - _firmness(old)
    if abs(formality) >= (_BEYOND_DOUBT if abs(tone) >= _CLEARLY else _CLEARLY):
        return formality, tone if abs(tone) >= _BEYOND_DOUBT else 0
    if any(map(_asks, old.changed)) and any(map(_asks, new.changed)):
        tone += _politeness(old) - _politeness(new)
    return 0, tone if abs(tone) >= 1 else 0


def _request_shift(old: Side, new: Side, is_recast: bool) -> int:
    # Sentences reworded one for one still ask the same, even if a list knows only one form.
    if is_recast and len(old.reworded) == len(old.changed) == len(new.changed):
        return 0
    return _presence_shift(old, new, _asks)


def _firmness(side: Side) -> float:
    # A hedge that is added or removed with its whole sentence says little about tone.
    hedges = side.count("hedges") + sum(sentence.count("hedges") for sentence in side.reworded)
    firm = sum(sentence.count("firm") for sentence in side.reworded)
    return 1.5 * (side.count("demands") - side.count("reassurances")) + firm - hedges / 2


def _politeness(side: Side) -> int:
    return max(sentence.count("polite") for sentence in side.changed if _asks(sentence))


def _formality_shift(old: Side, new: Side) -> float:
    """How far the text moved towards formal (positive) or casual, in about one unit a phrase."""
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
    """Counts the contractions of one side that the other side spells out, or avoids."""
    mine, theirs = _contractions(side), _contractions(other)
    if len(mine) <= len(theirs):
        return 0
    prose = " ".join(" ".join(sentence.words) for sentence in other.changed)
    in_full = sum(" ".join(spelt_out(word)) in prose.replace("cannot", "can not") for word in mine)
    return min(in_full, len(mine) - len(theirs)) + (0.5 if not theirs and other.reworded else 0)


def _contractions(side: Side) -> list[str]:
    return [word for one in side.changed for word in one.words if is_contraction(word)][:20]
