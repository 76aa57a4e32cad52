"""The phrases that an editor took out, normalised so that they can be counted across drafts."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from feedback.domain.edits.arguments import changed_texts, differences, text_of
from feedback.domain.edits.lexicon import DEFAULT_LEXICON
from feedback.domain.edits.sentences import Sentence, compare
from feedback.domain.edits.text import (
    LINK,
    TIDY_LIMIT,
    normalised,
    spelt_out,
    tidier_for,
    without_links,
    words_of,
)

_STOP_WORDS = frozenset("|".join(DEFAULT_LEXICON.lists["stop_words"]).split("|"))
_PAUSE = re.compile(r"[,;:] |[()\u2013\u2014]| - ")

# A word, or a pair of neighbouring words. At either end of a sentence, one of the pair is empty.
type Trace = str | tuple[str, str]

_MAX_PHRASES = 10
_MAX_WORDS = 40
_MAX_CHARACTERS = 250
# These words join a phrase to its sentence, and vary from one sentence to the next.
_JOINTS = frozenset(["and", "but", "so", "or", "that", "because", "a", "an", "the"])
_OPENING_JOINTS = frozenset(["and", "but", "so", "or"])
_SHOWN_LINK = "[link]"


def phrase_key(phrase: str) -> str:
    """A key that is the same for all spellings that `holds_phrase` treats alike."""
    return " ".join(words_of(normalised(phrase)))


def holds_phrase(text: str, phrase: str) -> bool:
    """Whether a text has the phrase as whole words, ignoring case and punctuation."""
    wanted = words_of(normalised(phrase))
    text = normalised(text[:TIDY_LIMIT]).lower()
    if not wanted or not all(word in text for word in wanted):
        return False
    return _spaced(wanted) in _spaced(words_of(text))


def removed_phrases(original: Any, corrected: Any) -> list[str]:
    """The removed phrases, in lower case and without punctuation, in the original's order."""
    tidy = tidier_for(text_of(original), text := text_of(corrected))
    changes, _ = differences(original, corrected, tidy)
    removed = [
        _spaced(words)
        for before, after in changed_texts(changes, tidy)
        if " " in before
        for words in _removals(before, after)
        if _is_meaningful(words)
    ]
    if not removed:
        return []
    kept = _spaced(words_of(without_links(tidy(text[:TIDY_LIMIT]))[0]))
    phrases = list(dict.fromkeys(removed))[: 10 * _MAX_PHRASES]
    gone = [phrase.strip() for phrase in phrases if phrase not in kept]
    longest = sorted(gone, key=lambda phrase: -phrase.count(" "))[:_MAX_PHRASES]
    return [phrase.replace(LINK, _SHOWN_LINK) for phrase in gone if phrase in longest]


def _removals(before: str, after: str) -> Iterator[list[str]]:
    old, new = compare(before, after, DEFAULT_LEXICON)
    runs = list(_lost_runs(old.changed, new.changed))
    sign_off, has_signature, _ = old.draft.closing.text.partition(",\n")
    # "Have a great day," is a phrase as well as a sign-off; "Best," is not.
    if has_signature and len(words := words_of(sign_off)) > 2:
        runs.append(words)
    return map(_trimmed, runs)


def _trimmed(words: list[str]) -> list[str]:
    opening, closing = _OPENING_JOINTS | {LINK}, _JOINTS | {LINK}
    start = next((at for at, word in enumerate(words) if word not in opening), 0)
    end = next((at for at in range(len(words), 0, -1) if words[at - 1] not in closing), 0)
    return words[start:end]


def _is_meaningful(words: list[str]) -> bool:
    if len(words) > _MAX_WORDS or len(" ".join(words)) > _MAX_CHARACTERS:
        return False
    meaningful = [word for word in words if word != LINK and _carries_meaning(word)]
    is_a_date = len(meaningful) == 1 and "times" in DEFAULT_LEXICON.find(meaningful)
    return bool(meaningful) and not is_a_date


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "


def _carries_meaning(word: str) -> bool:
    return spelt_out(word)[0] not in _STOP_WORDS and not any(map(str.isdigit, word))


def _lost_runs(old: list[Sentence], new: list[Sentence]) -> Iterator[list[str]]:
    """Yields the sentences that were removed whole, and the stretches cut from the others."""
    inherited, unexplained = _inheritance(old, new)
    for sentence in old:
        own = _traces(sentence)
        left = (own & unexplained) | inherited.get(sentence, set())
        survives = _survivors(sentence.words, left)
        if _is_gone(sentence.words, survives, left):
            yield sentence.words
            continue
        for words in _cuts(sentence, survives):
            if any(_carries_meaning(word) and word not in left for word in words):
                yield _without_outer_figures(words)


def _traces(sentence: Sentence) -> set[Trace]:
    return {*sentence.words, *pairwise(["", *sentence.words, ""])}


def _inheritance(
    old: list[Sentence], new: list[Sentence]
) -> tuple[dict[Sentence, set[Trace]], set[Trace]]:
    """What each new sentence keeps of the old one that it is most like, and what else it holds.

    Without this, a removed sentence would seem to survive in words that its neighbour always had.
    """
    traces = {sentence: _traces(sentence) for sentence in old}
    holders: dict[Trace, list[int]] = {}
    for index, sentence in enumerate(old):
        for trace in traces[sentence]:
            holders.setdefault(trace, []).append(index)
    inherited: dict[Sentence, set[Trace]] = {}
    unexplained: set[Trace] = set()
    for written in map(_traces, new):
        overlaps = Counter(index for trace in written for index in holders.get(trace, [])[:5])
        if overlaps:
            source = old[min(overlaps, key=lambda index: (-overlaps[index], index))]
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
    """Whether a sentence was removed whole. A word shared by chance does not save it."""
    if sum(survives) >= max(4, len(words) / 2):
        return False
    meaningful = [at for at, word in enumerate(words) if _carries_meaning(word)]
    kept = sum(survives[at] for at in meaningful)
    reused = sum(words[at] in left for at in meaningful)
    return kept < 2 and 3 * kept < len(meaningful) and 2 * reused <= len(meaningful)


def _cuts(sentence: Sentence, survives: list[bool]) -> Iterator[list[str]]:
    """Works clause by clause, so that an edit in the next clause does not lengthen a cut."""
    clauses = enumerate(_PAUSE.split(sentence.text))
    words = [(number, word) for number, clause in clauses for word in words_of(clause)]
    marked = zip(words, survives, strict=False)
    for (_, is_kept), run in groupby(marked, lambda one: (one[0][0], one[1])):
        if not is_kept:
            yield [word for (_, word), _ in run]


def _without_outer_figures(words: list[str]) -> list[str]:
    places = [at for at, word in enumerate(words) if not any(map(str.isdigit, word))]
    return words[places[0] : places[-1] + 1] if places else []
