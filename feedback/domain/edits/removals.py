"""The phrases that an editor took out, in one form whichever draft they came from."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from feedback.domain.edits.arguments import changed_texts, differences, text_of
from feedback.domain.edits.change import compare
from feedback.domain.edits.draft import Sentence
from feedback.domain.edits.lexicon import DEFAULT_LEXICON
from feedback.domain.edits.links import LINK
from feedback.domain.edits.text import UNICODE_LIMIT, normalised
from feedback.domain.edits.words import spelt_out, words_of

MAX_PHRASES = 10
MAX_WORDS = 40
MAX_CHARACTERS = 250
_STOP_WORDS = frozenset("|".join(DEFAULT_LEXICON.lists["stop_words"]).split("|"))
# They join a phrase to its sentence, and differ from one sentence to the next.
_JOINTS = frozenset(["and", "but", "so", "or", "that", "because", "a", "an", "the"])
_OPENING_JOINTS = frozenset(["and", "but", "so", "or"])


def holds_phrase(text: str, phrase: str) -> bool:
    """As whole words, whatever their case and the punctuation between them."""
    wanted = words_of(normalised(phrase))
    text = normalised(text[:UNICODE_LIMIT]).lower()
    if not wanted or not all(word in text for word in wanted):
        return False
    return _spaced(wanted) in _spaced(words_of(text))


def removed_phrases(original: Any, corrected: Any) -> list[str]:
    """In lower case and without punctuation, in the order of the original."""
    changes, _ = differences(original, corrected)
    removed = [
        _trimmed(words)
        for before, after in changed_texts(changes)
        if " " in before
        for run in _removals(before, after)
        for words in _between_links(run)
    ]
    removed = list(filter(_is_meaningful, removed))
    if not removed:
        return []
    kept = _spaced(words_of(normalised(text_of(corrected)[:UNICODE_LIMIT])))
    phrases = dict.fromkeys(map(_spaced, removed))
    gone = [phrase.strip() for phrase in phrases if phrase not in kept]
    longest = sorted(gone, key=lambda phrase: -phrase.count(" "))[:MAX_PHRASES]
    return [phrase for phrase in gone if phrase in longest]


def _removals(before: str, after: str) -> Iterator[list[str]]:
    old, new = compare(before, after, DEFAULT_LEXICON)
    written = [sentence.words for sentence in new.changed]
    pairs = {pair for words in written for pair in pairwise(["", *words, ""])}
    vocabulary = {word for words in written for word in words}
    for sentence in old.changed:
        survives = _survivors(sentence.words, pairs)
        if _is_gone(sentence, survives, vocabulary):
            yield sentence.words
            continue
        for is_kept, run in groupby(zip(sentence.words, survives, strict=True), lambda w: w[1]):
            words = [word for word, _ in run]
            if not is_kept and not vocabulary.issuperset(filter(_carries_meaning, words)):
                yield _without_outer_figures(words)


def _survivors(words: list[str], pairs: set[tuple[str, str]]) -> list[bool]:
    """A word survives where it still stands next to one of its neighbours."""
    padded = ["", *words, ""]
    return [
        (before, word) in pairs or (word, after) in pairs
        for before, word, after in zip(padded, words, padded[2:], strict=False)
    ]


def _is_gone(sentence: Sentence, survives: list[bool], vocabulary: set[str]) -> bool:
    """A word or two that another sentence happens to share do not keep it."""
    words = zip(sentence.words, survives, strict=True)
    meaningful = [(word, is_kept) for word, is_kept in words if _carries_meaning(word)]
    kept = sum(is_kept for _, is_kept in meaningful)
    reused = sum(word in vocabulary for word, _ in meaningful)
    return 3 * kept < len(meaningful) and kept < 2 and 2 * reused <= len(meaningful)


def _between_links(words: list[str]) -> list[list[str]]:
    return [list(run) for is_link, run in groupby(words, LINK.__eq__) if not is_link]


def _trimmed(words: list[str]) -> list[str]:
    start = next((at for at, word in enumerate(words) if word not in _OPENING_JOINTS), 0)
    end = next((at for at in range(len(words), 0, -1) if words[at - 1] not in _JOINTS), 0)
    return words[start:end]


def _without_outer_figures(words: list[str]) -> list[str]:
    places = [at for at, word in enumerate(words) if not any(map(str.isdigit, word))]
    return words[places[0] : places[-1] + 1] if places else []


def _is_meaningful(words: list[str]) -> bool:
    is_short = len(words) <= MAX_WORDS and len(" ".join(words)) <= MAX_CHARACTERS
    return is_short and any(map(_carries_meaning, words))


def _carries_meaning(word: str) -> bool:
    return spelt_out(word)[0] not in _STOP_WORDS and not any(map(str.isdigit, word))


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
