"""Words as they are written, and terms: words as the phrase lists see them."""

import re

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


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def terms_of(text: str) -> list[str]:
    """With contractions spelt out, `#` for each figure and `^` where a clause starts."""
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
