"""The numbers under which folded text is indexed.

A term stands for four characters in a row, so a search finds a part of a word as well. It is a
short hash, which many fragments share: PostgreSQL keeps a GIN index's keys after their rows are
erased, and those must not be anyone's words. The index thus only names candidates, and their text
settles it. Terms are stored, so changing how they are made takes a migration.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from zlib import crc32

#: A row must have one term of each group.
type Groups = list[tuple[int, ...]]

# A term's last digit in this base stands for its fourth character, so a word of three characters
# can be looked up as a range of terms.
_ENDINGS = 16
_FRAGMENTS = 1 << 20
#: Stands in for the fragments of a text that has too many. Every search reads such a text.
TOO_VARIED = _FRAGMENTS
# The limit on the length of a text's distinct words. Indexing more would hold the project's lock
# for too long.
_MOST_CHARACTERS = 20_000
_MOST_GROUPS = 16
_LONGEST_REMEMBERED = 24
# Chinese, Japanese and Korean have words of one or two characters.
_IDEOGRAPH = re.compile("[\u2e80-\ud7ff\U00020000-\U0003ffff]")


def terms_of(text: str, ids: Iterable[str] = ()) -> str:
    words = dict.fromkeys(text.split())
    if sum(map(len, words)) > _MOST_CHARACTERS:
        terms = [str(TOO_VARIED)]
    else:
        terms = [(_remembered if len(w) <= _LONGEST_REMEMBERED else _of_word)(w) for w in words]
    return " ".join(filter(None, [*terms, *(str(_whole(each)) for each in ids)]))


def groups_for(phrases: Iterable[str]) -> Groups:
    """Empty if the phrases have only words that are too short for the index."""
    groups: Groups = []
    for word in " ".join(phrases).split():
        groups += [(_whole(each),) for each in _IDEOGRAPH.findall(word)]
        groups += [(term,) for term in _fragments(word)]
        if len(word) == 3:
            groups.append(tuple(range(_stem(word), _stem(word) + _ENDINGS)))
    groups = list(dict.fromkeys(groups))
    return groups[:: len(groups) // _MOST_GROUPS + 1]


def groups_for_id(identifier: str) -> Groups:
    return [(_whole(identifier),)]


def _of_word(word: str) -> str:
    terms = [*_fragments(f"{word} "), *map(_whole, _IDEOGRAPH.findall(word))]
    return " ".join(map(str, terms))


_remembered = lru_cache(maxsize=20_000)(_of_word)


def _fragments(word: str) -> list[int]:
    return [_stem(word[at - 3 : at]) + ord(word[at]) % _ENDINGS for at in range(3, len(word))]


def _stem(three: str) -> int:
    return crc32(three.encode()) * _ENDINGS % _FRAGMENTS


def _whole(text: str) -> int:
    return TOO_VARIED + 1 + crc32(text.encode()) % _FRAGMENTS
