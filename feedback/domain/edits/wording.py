"""Labels that rest on the phrase lists. Each measure is positive for more, negative for less."""

from collections.abc import Callable, Iterator

from feedback.domain.edits.change import Side
from feedback.domain.edits.draft import Sentence
from feedback.domain.edits.formality import formality_shift
from feedback.domain.edits.words import CLAUSE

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
        ("add_deadline", "remove_deadline"): _arrival(old, new, _sets_deadline),
        ("add_call_to_action", "remove_call_to_action"): requests,
        ("add_relationship_context", "remove_relationship_context"): _arrival(old, new, _recalls),
    }
    for (more, less), shift in measures.items():
        if shift:
            yield more if shift > 0 else less


def _arrival(old: Side, new: Side, holds: Callable[[Sentence], bool]) -> int:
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


def _recalls(sentence: Sentence) -> bool:
    is_past_encounter = sentence.count("encounters") and sentence.count("past_times")
    return bool(is_past_encounter or sentence.count("shared_history"))


def _warmth_shift(old: Side, new: Side, is_recast: bool) -> int:
    before, after = _warmth(old), _warmth(new)
    # A new register rewords its courtesies, and seldom one for one.
    if is_recast and before and after and abs(after - before) < _CLEARLY:
        return 0
    return after - before


def _warmth(side: Side) -> int:
    return sum(bool(sentence.count(name)) for sentence in side.changed for name in _WARMTH)


def _register_and_tone(old: Side, new: Side) -> tuple[float, float]:
    """Each moves the other's words about, so beside a clear one the other must be clearer still."""
    formality, tone = formality_shift(old, new), _firmness(new) - _firmness(old)
    if abs(formality) >= (_BEYOND_DOUBT if abs(tone) >= _CLEARLY else _CLEARLY):
        return formality, tone if abs(tone) >= _BEYOND_DOUBT else 0
    if any(map(_asks, old.changed)) and any(map(_asks, new.changed)):
        tone += _politeness(old) - _politeness(new)
    return 0, tone if abs(tone) >= 1 else 0


def _request_shift(old: Side, new: Side, is_recast: bool) -> int:
    # Sentences recast one for one ask what they asked before, though a list may know only one form.
    if is_recast and len(old.reworded) == len(old.changed) == len(new.changed):
        return 0
    return _arrival(old, new, _asks)


def _firmness(side: Side) -> float:
    # A hedge that comes or goes with its whole sentence says little about tone.
    hedges = side.count("hedges") + sum(sentence.count("hedges") for sentence in side.reworded)
    firm = sum(sentence.count("firm") for sentence in side.reworded)
    return 1.5 * (side.count("demands") - side.count("reassurances")) + firm - hedges / 2


def _politeness(side: Side) -> int:
    return max(sentence.count("polite") for sentence in side.changed if _asks(sentence))
