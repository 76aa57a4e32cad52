"""When two queue names are the same, and when one may be a typo for the other."""

import re
import unicodedata
from os.path import commonprefix

_SPACING = re.compile(r"[\s_-]+")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_NUMBER = re.compile(r"\d+")
# `hr` and `pr` differ by one letter, but neither is a typo for the other.
_SHORTEST_MISTYPED = 4
_SHORTEST_MISTYPED_TWICE = 8
# Within a longer name, short words that differ by one letter are usually different words.
_SHORTEST_WORD_MISTYPED = 7


def queue_key(name: str) -> str:
    """What is left of a name without its case, spacing and invisible characters.

    Queues store it, so a change here needs a migration.
    """
    folded = unicodedata.normalize("NFKC", name).casefold()
    visible = "".join(each for each in folded if unicodedata.category(each) != "Cf")
    return _SPACING.sub("", visible) or name


def is_close(new: str, known: str) -> bool:
    """Whether someone who wrote the `new` name may have meant the `known` one."""
    ours, theirs = _words(new), _words(known)
    one, other = "".join(ours), "".join(theirs)
    if not one or not other:
        return False
    if one != other and _NUMBER.sub("0", one) == _NUMBER.sub("0", other):
        return False  # A series, such as `tier-1` and `tier-2`.
    has_every_word = all(any(_is_same_word(word, each) for each in ours) for word in theirs)
    shorter, longer = sorted((one, other), key=len)
    is_cut_short = len(shorter) >= _SHORTEST_MISTYPED and longer.startswith(shorter)
    typos = (len(longer) >= _SHORTEST_MISTYPED) + (len(longer) >= _SHORTEST_MISTYPED_TWICE)
    return (
        has_every_word
        or (is_cut_short and len(ours) == len(theirs))
        or (len(one) < _SHORTEST_MISTYPED and sorted(one) == sorted(other))
        or _is_within(typos, one, other)
    )


def _words(name: str) -> list[str]:
    spaced = unicodedata.normalize("NFKD", _WORD_START.sub(" ", name)).casefold()
    return _WORD.findall("".join(each for each in spaced if not unicodedata.combining(each)))


def _is_same_word(one: str, other: str) -> bool:
    typos = len(one) >= _SHORTEST_WORD_MISTYPED
    return _is_within(typos, _singular(one), _singular(other))


def _singular(word: str) -> str:
    return re.sub("ie$", "y", word.removesuffix("s"))


def _is_within(typos: int, one: str, other: str) -> bool:
    """A typo adds, drops or changes a letter, or swaps two neighbours."""
    shared = len(commonprefix([one, other]))  # noqa: RUF071
    one, other = one[shared:], other[shared:]
    if not (one and other and typos):
        return max(len(one), len(other)) <= typos
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_is_within(typos - 1, *rest) for rest in rests)
