"""Numbers as spreadsheets in any country write them."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Literal

from babel import Locale
from babel.numbers import parse_decimal

type Mark = Literal["point", "comma"]

# India groups digits by two, as in 12,34,567.
_LOCALES: dict[Mark, tuple[Locale, ...]] = {
    "point": (Locale("en", "US"), Locale("en", "IN")),
    "comma": (Locale("de", "DE"),),
}
_FIGURES = re.compile(r"-?(?!0\d)[\d.,]*\d([eE][-+]?\d{1,3})?", re.ASCII)
_SEPARATOR = "[\u00a0\u202f\u2009'\u2019]"
_GROUPED = re.compile(
    rf"[-+(]?[1-9]\d{{0,2}}({_SEPARATOR}\d{{2,3}})*{_SEPARATOR}\d{{3}}([.,]\d+)?[-)]?"
)
_NEGATIVE = re.compile(r"^(?:\((.+)\)|(.+)-)$")
# An IP address, a telephone number, or a short hash such as 12e345.
_ONLY_LOOKS_IT = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\+\d{6,}|\d+[eE]\d+|\d{16,}")
_LONGEST = 40


def readings(text: str, *, is_expected: bool = False) -> dict[Mark, int | float]:
    """The number that a text is under each decimal mark that it fits. `007` is none.

    Where a number `is_expected`, what could also be an id or an address is one.
    """
    if len(text) > _LONGEST or (not is_expected and _ONLY_LOOKS_IT.fullmatch(text)):
        return {}
    if not text.isascii():
        text = "".join(unicodedata.normalize("NFKC", c) if c >= "\uff00" else c for c in text)
        text = re.sub("[\u2212\u2013]", "-", text)
    text = text.replace(" ", "\u00a0") if is_expected else text
    text = re.sub(_SEPARATOR, "", text) if _GROUPED.fullmatch(text) else text
    text = _NEGATIVE.sub(r"-\1\2", re.sub(r"^\+(?!-)", "", text))
    found: dict[Mark, int | float] = {}
    for mark, locales in _LOCALES.items() if _FIGURES.fullmatch(text) else ():
        for locale in locales:
            with suppress(ValueError, ArithmeticError):
                exact = parse_decimal(text, locale, strict=True)
                is_whole = exact.as_tuple().exponent == 0
                found[mark] = int(exact) if is_whole else whole_if_it_is(float(exact))
                break
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def whole_if_it_is(number: int | float) -> int | float:
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    return int(number) if is_whole else number
