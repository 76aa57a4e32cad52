"""Two drafts side by side: which sentences stayed, which were reworded, and which came or went."""

from collections import Counter
from functools import cached_property

from feedback.domain.edits.draft import Draft, Sentence
from feedback.domain.edits.lexicon import Lexicon


class Side:
    """One draft as it differs from the other. Every rule treats the two sides alike."""

    def __init__(self, draft: Draft, other: Draft) -> None:
        self.draft = draft
        unmatched = Counter(sentence.text for sentence in other.sentences)
        self.changed: list[Sentence] = []
        for sentence in draft.sentences:
            unmatched[sentence.text] -= 1
            if unmatched[sentence.text] < 0:
                self.changed.append(sentence)
        self.reworded: set[Sentence] = set()

    @cached_property
    def topic(self) -> set[str]:
        return {stem for sentence in self.changed for stem in sentence.topic}

    @cached_property
    def size(self) -> int:
        return sum(len(sentence.words) for sentence in self.changed)

    def count(self, name: str) -> int:
        return sum(sentence.count(name) for sentence in self.changed)


def compare(before: str, after: str, lexicon: Lexicon) -> tuple[Side, Side]:
    original, corrected = Draft(before, lexicon), Draft(after, lexicon)
    old, new = Side(original, corrected), Side(corrected, original)
    for side, other in (old, new), (new, old):
        # With its figures masked, a sentence may be the same though it has no topic to share.
        masked = {tuple(one.terms) for one in other.changed}
        side.reworded = {
            one
            for one in side.changed
            if tuple(one.terms) in masked or _shares_topic(one, side, other)
        }
    return old, new


def _shares_topic(sentence: Sentence, side: Side, other: Side) -> bool:
    shared = len(sentence.topic & other.topic)
    if len(side.changed) == len(other.changed) == 1:
        return shared > 0 or not sentence.topic
    return shared >= 2 or (shared == 1 and min(len(sentence.topic), len(other.topic)) <= 6)
