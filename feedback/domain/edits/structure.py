"""Whether the layout changed. A paragraph that only comes or goes is no change of layout."""

from collections import Counter
from itertools import pairwise

from feedback.domain.edits.change import Side
from feedback.domain.edits.draft import Draft, Sentence


def changes_structure(old: Side, new: Side) -> bool:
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


def _layout(draft: Draft) -> tuple[set[bool], bool, bool]:
    return draft.list_kinds, draft.has_fields, draft.has_headings


def _counterparts(side: Side, other: Side) -> dict[Sentence, Sentence]:
    """For each sentence, the one that it clearly is on the other side."""
    by_text = _sole([(one.text, one) for one in other.draft.sentences])
    by_stem = _sole([(stem, one) for one in other.reworded for stem in one.topic])
    pairs = {one: by_text[one.text] for one in side.draft.sentences if one.text in by_text}
    for sentence in side.reworded:
        votes = Counter(by_stem[stem] for stem in sentence.topic if stem in by_stem)
        for best, count in votes.most_common(1):
            if count >= 2 and 2 * count > votes.total():
                pairs[sentence] = best
    return pairs


def _sole(entries: list[tuple[str, Sentence]]) -> dict[str, Sentence]:
    counts = Counter(key for key, _ in entries)
    return {key: sentence for key, sentence in entries if counts[key] == 1}
