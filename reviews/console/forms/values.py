"""What an admin means by the value of a condition. Where that is in doubt, the form asks."""

import json
import re
from typing import Any

_QUOTED = r"""'[^']*'|[“„][^“”]*[“”]|\u2018[^\u2019]*\u2019"""
_ITEM = re.compile(rf"""\s*("(?:[^"\\]|\\.)*"|{_QUOTED})\s*(?:,|$)|([^,]+)""")
_BRACKETED = re.compile(r"\[(.*)\]|\((.*)\)|\{(.*)\}", re.DOTALL)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?P<gap>[,_' \xa0\u202f])\d{3}(?:(?P=gap)\d{3})*(?:\.\d+)?")
_COMMA_WITHIN_A_NUMBER = re.compile(r"(?<![\w.])[1-9]\d{0,2},\d{3}(?!\w)")
# Much of the world writes fifteen hundred as `1.500`, and hardly anyone writes one and a half so.
_GROUPED_BY_POINTS = re.compile(r"-?[1-9]\d{0,2}(?:\.\d\d0|(?:\.\d{3}){2})")
_NEARLY_A_NUMBER = re.compile(
    r"[$€£¥+\u2212] ?\d[\d.,]*|-?\d[\d.,]* ?[$€£¥%kK]|-?\d[\d.]*,[\d., ]+|-?\.\d+|-?\d+\."
)
_BOOLEANS = {"true": True, "false": False}


class Unclear(ValueError):
    """Its message completes "The value …"."""


def read_value(text: str, *, is_text: bool) -> Any:
    """`is_text` where the condition takes nothing else."""
    text = text.strip()
    if isinstance(parsed := _parsed(text), str):
        return parsed
    if re.fullmatch(_QUOTED, text):
        return text[1:-1]
    if is_text or not text:
        return text or None
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if grouped := _GROUPED.fullmatch(text):
        return _parsed(text.replace(grouped["gap"], ""))
    _ask_if_unclear(text)
    return parsed if isinstance(parsed, int | float) else text


def read_list(text: str, *, is_text: bool) -> list[Any]:
    if bracketed := _BRACKETED.fullmatch(text.strip()):
        text = bracketed[bracketed.lastindex or 0]
    items = _ITEM.findall(text)
    bare = ",".join(unquoted for _, unquoted in items)
    if not is_text and (found := _COMMA_WITHIN_A_NUMBER.search(bare)):
        one, two = found[0].replace(",", ""), found[0].replace(",", ", ")
        raise Unclear(
            f"{found[0]} could be one number or two. Write {one} for one, or {two} for two"
        )
    is_one_with_spaces = len(items) == 1 and " " in bare.strip()
    if re.search(r"[;|]| or ", bare) or (is_one_with_spaces and not _GROUPED.fullmatch(bare)):
        raise Unclear("needs commas between its items. If it is one text, put it in quotes")
    written = (quoted or unquoted for quoted, unquoted in items)
    return [read_value(each, is_text=is_text) for each in written if each.strip()]


def _ask_if_unclear(text: str) -> None:
    as_text = f'For text, write "{text}" in quotes'
    if _GROUPED_BY_POINTS.fullmatch(text):
        meanings = [text.replace(".", ""), *([str(float(text))] if text.count(".") == 1 else [])]
        raise Unclear(f"{text} can be read in two ways. Write {' or '.join(meanings)}. {as_text}")
    if _NEARLY_A_NUMBER.fullmatch(text):
        raise Unclear(f"{text} is no plain number, such as 1500 or 19.99. {as_text}")
    if text in {"yes", "Yes", "no", "No"}:
        raise Unclear(f"{text} is unclear. For a switch, write true or false. {as_text}")
    if text in {"None", "null", "NULL", "nil", "undefined"}:
        raise Unclear(f"cannot be {text}, as no condition matches an empty field. {as_text}")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
