"""The phrases that an editor took out, in one form whichever draft they came from."""

from collections.abc import Iterator
from typing import Any

from feedback.domain.edits.arguments import changed_texts, differences, text_of
from feedback.domain.edits.change import compare
from feedback.domain.edits.lexicon import DEFAULT_LEXICON
from feedback.domain.edits.links import LINK, without_links
from feedback.domain.edits.survival import carries_meaning, lost_runs
from feedback.domain.edits.text import TIDY_LIMIT, normalised, tidier_for
from feedback.domain.edits.words import words_of

MAX_PHRASES = 10
MAX_WORDS = 40
MAX_CHARACTERS = 250
# They join a phrase to its sentence, and differ from one sentence to the next.
_JOINTS = frozenset(["and", "but", "so", "or", "that", "because", "a", "an", "the"])
_OPENING_JOINTS = frozenset(["and", "but", "so", "or"])
_SHOWN_LINK = "[link]"


def phrase_key(phrase: str) -> str:
    """The same for all spellings that `holds_phrase` cannot tell apart."""
    return " ".join(words_of(normalised(phrase)))


def holds_phrase(text: str, phrase: str) -> bool:
    """As whole words, whatever their case and the punctuation between them."""
    wanted = words_of(normalised(phrase))
    text = normalised(text[:TIDY_LIMIT]).lower()
    if not wanted or not all(word in text for word in wanted):
        return False
    return _spaced(wanted) in _spaced(words_of(text))


def removed_phrases(original: Any, corrected: Any) -> list[str]:
    """In lower case and without punctuation, in the order of the original."""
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
    phrases = list(dict.fromkeys(removed))[: 10 * MAX_PHRASES]
    gone = [phrase.strip() for phrase in phrases if phrase not in kept]
    longest = sorted(gone, key=lambda phrase: -phrase.count(" "))[:MAX_PHRASES]
    return [phrase.replace(LINK, _SHOWN_LINK) for phrase in gone if phrase in longest]


def _removals(before: str, after: str) -> Iterator[list[str]]:
    old, new = compare(before, after, DEFAULT_LEXICON)
    runs = list(lost_runs(old.changed, new.changed))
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
    if len(words) > MAX_WORDS or len(" ".join(words)) > MAX_CHARACTERS:
        return False
    meaningful = [word for word in words if word != LINK and carries_meaning(word)]
    is_a_date = len(meaningful) == 1 and "times" in DEFAULT_LEXICON.find(meaningful)
    return bool(meaningful) and not is_a_date


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
