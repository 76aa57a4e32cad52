"""Which words of a changed sentence the editor took out."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from feedback.domain.edits.draft import Sentence
from feedback.domain.edits.lexicon import DEFAULT_LEXICON
from feedback.domain.edits.words import spelt_out, words_of

_STOP_WORDS = frozenset("|".join(DEFAULT_LEXICON.lists["stop_words"]).split("|"))
_PAUSE = re.compile(r"[,;:] |[()\u2013\u2014]| - ")

# A word, or two neighbours, of which one is empty at either end of a sentence.
type Trace = str | tuple[str, str]


def carries_meaning(word: str) -> bool:
    return spelt_out(word)[0] not in _STOP_WORDS and not any(map(str.isdigit, word))


def lost_runs(old: list[Sentence], new: list[Sentence]) -> Iterator[list[str]]:
    """Sentences that went whole, and the stretches cut from those that stayed."""
    inherited, unexplained = _inheritance(old, new)
    for sentence in old:
        own = _traces(sentence)
        left = (own & unexplained) | inherited.get(sentence, set())
        survives = _survivors(sentence.words, left)
        if _is_gone(sentence.words, survives, left):
            yield sentence.words
            continue
        for words in _cuts(sentence, survives):
            if any(carries_meaning(word) and word not in left for word in words):
                yield _without_outer_figures(words)


def _traces(sentence: Sentence) -> set[Trace]:
    return {*sentence.words, *pairwise(["", *sentence.words, ""])}


def _inheritance(
    old: list[Sentence], new: list[Sentence]
) -> tuple[dict[Sentence, set[Trace]], set[Trace]]:
    """What new sentences keep of the old one that each is most like, and what else they hold.

    So a removed sentence is not kept alive by words that its edited neighbour had all along.
    """
    traces = {sentence: _traces(sentence) for sentence in old}
    holders: dict[Trace, list[int]] = {}
    for index, sentence in enumerate(old):
        for trace in traces[sentence]:
            holders.setdefault(trace, []).append(index)
    inherited: dict[Sentence, set[Trace]] = {}
    unexplained: set[Trace] = set()
    for written in map(_traces, new):
        votes = Counter(index for trace in written for index in holders.get(trace, [])[:5])
        if votes:
            source = old[min(votes, key=lambda index: (-votes[index], index))]
            inherited.setdefault(source, set()).update(written & traces[source])
            unexplained |= written - traces[source]
    return inherited, unexplained


def _survivors(words: list[str], left: set[Trace]) -> list[bool]:
    """A word survives where it still stands next to one of its neighbours."""
    padded = ["", *words, ""]
    return [
        (before, word) in left or (word, after) in left
        for before, word, after in zip(padded, words, padded[2:], strict=False)
    ]


def _is_gone(words: list[str], survives: list[bool], left: set[Trace]) -> bool:
    """A word that another sentence happens to share does not keep it."""
    if sum(survives) >= max(4, len(words) / 2):
        return False
    meaningful = [at for at, word in enumerate(words) if carries_meaning(word)]
    kept = sum(survives[at] for at in meaningful)
    reused = sum(words[at] in left for at in meaningful)
    return kept < 2 and 3 * kept < len(meaningful) and 2 * reused <= len(meaningful)


def _cuts(sentence: Sentence, survives: list[bool]) -> Iterator[list[str]]:
    """Clause by clause, so that an edit in the next clause does not lengthen a cut."""
    clauses = enumerate(_PAUSE.split(sentence.text))
    words = [(number, word) for number, clause in clauses for word in words_of(clause)]
    marked = zip(words, survives, strict=False)
    for (_, is_kept), run in groupby(marked, lambda one: (one[0][0], one[1])):
        if not is_kept:
            yield [word for (_, word), _ in run]


def _without_outer_figures(words: list[str]) -> list[str]:
    places = [at for at, word in enumerate(words) if not any(map(str.isdigit, word))]
    return words[places[0] : places[-1] + 1] if places else []
