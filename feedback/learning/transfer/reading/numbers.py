"""Numbers as spreadsheets in any country write them."""

import math
import re
import unicodedata
from typing import Literal

type Mark = Literal["point", "comma"]

#: The decimal sign, and the one between thousands.
_SIGNS: dict[Mark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_SHAPES: dict[Mark, re.Pattern[str]] = {
    mark: re.compile(
        rf"[-+]?(?=[{decimal}]?\d)"
        rf"(?:0|[1-9]\d{{0,30}}|[1-9]\d{{0,2}}(?P<group>[{group}_])(?:\d{{2,3}}(?P=group))*\d{{3}})?"
        rf"(?:[{decimal}]\d+)?(?:[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, (decimal, group) in _SIGNS.items()
}
_GROUPING = re.compile("(?<=\\d)[\u00a0\u202f\u2009'\u2019](?=\\d{3})")
_NEGATIVE = re.compile(r"\((?P<inner>[\d.,_]+)\)|(?P<before>[\d.,_]+)-")
# An IP address, a telephone number, or a short hash such as 12e345.
_ONLY_LOOKS_IT = re.compile(r"\d{1,3}(\.\d{1,3}){3}|\+\d{6,}|\d+[eE]\d+|\d{16,}")
_STARTS_LIKE_ONE = re.compile("[-+(.,\u2212\u2013\uff0d\\d]")
_LONGEST = 40


def readings(text: str, *, is_expected: bool = False) -> dict[Mark, int | float]:
    """The number that a text is under each decimal mark that it fits. `007` is none.

    Where a number `is_expected`, what could also be an id or an address is one.
    """
    if len(text) > _LONGEST or not _STARTS_LIKE_ONE.match(text) or "_" in text:
        return {}
    if not is_expected and _ONLY_LOOKS_IT.fullmatch(text):
        return {}
    text = _tidied(text.replace(" ", "\u00a0") if is_expected else text)
    found = {mark: _value(text, mark) for mark, shape in _SHAPES.items() if shape.fullmatch(text)}
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def whole_if_it_is(number: int | float) -> int | float:
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    return int(number) if is_whole else number


def _tidied(text: str) -> str:
    text = _GROUPING.sub("_", text)
    if not text.isascii():
        digits = (unicodedata.normalize("NFKC", c) if c >= "\uff00" else c for c in text)
        text = re.sub("[\u2212\u2013]", "-", "".join(digits))
    negative = _NEGATIVE.fullmatch(text)
    return f"-{negative['inner'] or negative['before']}" if negative else text


def _value(text: str, mark: Mark) -> int | float:
    decimal, group = _SIGNS[mark]
    bare = text.replace("_", "").replace(group, "").replace(decimal, ".")
    return int(bare) if bare.lstrip("+-").isdigit() else whole_if_it_is(float(bare))
