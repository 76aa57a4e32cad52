"""Text as the labels read it: normalised, bounded in length, and split into words and links."""

import re
import unicodedata
from collections.abc import Callable

READ_LIMIT = 6000
TIDY_LIMIT = 30_000
_CONTEXT = 400
_PLAIN_FORMS = {
    "'": "\u2018\u2019\u201a\u201b\u02bc",
    '"': "\u201c\u201d\u201e\u201f",
    " ": "\u00a0\u202f\u2009",
    "...": "\u2026",
    "": "\u200b\ufeff\u00ad",
}
# Normalising a run of combining marks takes quadratic time, so a very long run is broken up.
_MARKS = re.compile(r"[^\w\s\x00-\x7f]{30}")


type Tidy = Callable[[str], str]

CLAUSE = "^"
NUMBER = "#"

# `\w` leaves out combining marks, which are the vowels of many scripts.
_LETTERS = r"(?:[^\W_]++|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e]++)++"
_WORD = re.compile(rf"{_LETTERS}(?:(?:'|(?<=\d)[.,:/](?=\d)){_LETTERS})*+")
# A percent sign stays as a term, so that "by 5%" does not read as "by 5".
_WORD_OR_PAUSE = re.compile(rf"{_WORD.pattern}|[,;:(%\u2013\u2014]| --? ")
_PAUSES = frozenset([*",;:(\u2013\u2014", " - ", " -- "])
_ENDINGS = {"re": "are", "ve": "have", "ll": "will", "d": "would", "m": "am"}
_IRREGULAR = {
    "can't": ("can", "not"),
    "cannot": ("can", "not"),
    "won't": ("will", "not"),
    "shan't": ("shall", "not"),
    "let's": ("let", "us"),
    **{
        f"{word}'s": (word, "is")
        for word in ("it", "that", "there", "here", "what", "who", "he", "she", "how", "everything")
    },
}

LINK = "weblink"
_PIECE = re.compile(r"[^\s<>()\[\]\"`*]++")
_HOST = re.compile(
    r"(?:[\w.+'-]++@)?(?:[\w-]++\.)++([a-z]{2,}+)(?::\d++)?(?=$|[/?#])", re.IGNORECASE
)
# Without a scheme or a path, only these endings tell a site from a file's name.
_SITE_ENDINGS = frozenset(
    [
        "com",
        "org",
        "net",
        "io",
        "co",
        "dev",
        "app",
        "ai",
        "edu",
        "gov",
        "uk",
        "de",
        "eu",
        "us",
        "example",
        "test",
    ]
)


def tidier_for(before: str, after: str) -> Tidy:
    """Picks one normaliser for both texts, so that normalising never makes them differ."""
    return normalised if max(len(before), len(after)) <= TIDY_LIMIT else _roughly_normalised


def normalised(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _MARKS.sub("\\g<0>\u200b", text))
    return "\n".join(map(str.rstrip, _with_plain_forms(text).splitlines())).strip()


def _roughly_normalised(text: str) -> str:
    return _with_plain_forms(text).replace("\r\n", "\n").strip()


def _with_plain_forms(text: str) -> str:
    if not text.isascii():
        for plain, variants in _PLAIN_FORMS.items():
            for variant in variants:
                text = text.replace(variant, plain)
    return text


def excerpts(before: str, after: str, limit: int = READ_LIMIT) -> tuple[str, str]:
    """Both texts whole or, if they are long, the two ends of the stretch in which they differ."""
    if max(len(before), len(after)) <= limit:
        return before, after
    start = max(_shared_start(before, after) - _CONTEXT, 0)
    before, after = before[start:], after[start:]
    end = max(_shared_start(before[::-1], after[::-1]) - _CONTEXT, 0)
    return _both_ends(before[: len(before) - end], limit), _both_ends(
        after[: len(after) - end], limit
    )


def _shared_start(one: str, other: str) -> int:
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _both_ends(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit * 3 // 4]}\n\n{text[-(limit // 4) :]}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def terms_of(text: str) -> list[str]:
    """Words as the phrase lists see them.

    Contractions are spelt out, `#` stands for each number, and `^` marks the start of a clause.
    """
    terms = [CLAUSE]
    for word in _WORD_OR_PAUSE.findall(text.lower()):
        if word in _PAUSES:
            terms.append(CLAUSE)
        elif word[0].isdigit():
            terms.append(NUMBER)
        elif "'" in word or word in _IRREGULAR:
            terms.extend(spelt_out(word))
        else:
            terms.append(word)
    return terms


def spelt_out(word: str) -> tuple[str, ...]:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("n't") and word != "n't":
        return word[:-3], "not"
    stem, _, ending = word.rpartition("'")
    return (stem, _ENDINGS[ending]) if stem and ending in _ENDINGS else (word,)


def is_contraction(word: str) -> bool:
    return "'" in word and len(spelt_out(word)) > 1


def without_links(text: str) -> tuple[str, set[str]]:
    """Returns the text with a placeholder for each web or email address, and the addresses."""
    links: set[str] = set()

    def take(piece: re.Match[str]) -> str:
        address = piece[0].rstrip(".,;:!?'")
        if "." not in address and "://" not in address:
            return piece[0]
        if not _is_link(link := address.lstrip("'").removeprefix("mailto:")):
            return piece[0]
        links.add(link.rstrip("/") if "/" in link.rstrip("/") else link.rstrip("/").lower())
        return LINK + piece[0][len(address) :]

    return _PIECE.sub(take, text), links


def _is_link(piece: str) -> bool:
    if "://" in piece or piece.lower().startswith("www."):
        return True
    host = _HOST.match(piece)
    return host is not None and ("@" in host[0] or "/" in piece or host[1] in _SITE_ENDINGS)
