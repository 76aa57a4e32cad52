"""A rule's conditions as rows of fields, and how the values typed in them are read.

Where a value could mean more than one thing, the form asks the admin and does not guess.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Self

from django.http import QueryDict

from feedback.client.documents import same
from reviews.domain.conditions import ON_LISTS, ON_TEXT, OPERATORS, TEXT_PATHS, Operator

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

#: A condition's switches, each with the words that show it.
SWITCHES = {"may_be_absent": "may be absent", "not_a_command": "not a command"}
_PARTS = {"path": "field", "operator": "comparison", "value": "value"}


class UnclearValue(ValueError):
    """A typed value is ambiguous. The message completes the sentence "The value …"."""


@dataclass
class ConditionRow:
    path: str = ""
    operator: str = Operator.EQ
    value: str = ""
    #: Those of `SWITCHES` that are on.
    switches: list[str] = field(default_factory=list)
    #: The messages, by the name of the part that is at fault.
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def showing(cls, condition: dict[str, Any]) -> Self:
        """The value is written plainly, unless that would be read back as something else."""
        value = condition["value"]
        values = value if isinstance(value, list) else [value]
        plainly = ", ".join(each if isinstance(each, str) else _quoted(each) for each in values)
        row = cls(condition["path"], condition["operator"], plainly)
        row.switches = switches_of(condition)
        if not (plainly and plainly.isprintable() and row._reads_as(value)):
            row.value = ", ".join(map(_quoted, values))
        return row

    def _reads_as(self, value: Any) -> bool:
        try:
            return same(self.condition()["value"], value)
        except UnclearValue:
            return False

    @property
    def is_blank(self) -> bool:
        return not (self.path.strip() or self.value.strip())

    def condition(self) -> dict[str, Any]:
        """Raises `Unclear` if the value could mean more than one thing."""
        path = self.path.strip()
        is_a_name = path in TEXT_PATHS
        if is_a_name:
            self._check_names()
        switches = dict.fromkeys(self.switches, True)
        read = _read_list if self.operator in ON_LISTS else _read_value
        value = read(self.value, is_text=is_a_name or self.operator in ON_TEXT)
        is_unquoted = value == self.value.strip()
        if self.operator in {Operator.EQ, Operator.NE} and is_unquoted and "," in self.value:
            raise UnclearValue("looks like a list. Use “is one of”, or put one text in quotes")
        return {"path": path, "operator": self.operator, "value": value, **switches}

    def _check_names(self) -> None:
        """Refuses wildcards and lists. Read as one name, they would never match a tool."""
        bare = re.sub(r'"(?:[^"\\]|\\.)*"', "", self.value)
        if "*" in bare:
            raise UnclearValue("takes no wildcard. Use “starts with”, “ends with” or “contains”")
        if "," in bare and self.operator not in ON_LISTS:
            raise UnclearValue("looks like a list. Use “is one of”, or put one name in quotes")

    def in_words(self) -> str:
        words = {operator.value: said for operator, said in OPERATORS.items()}
        switches = "".join(f" ({SWITCHES[name]})" for name in self.switches)
        return f"{self.path} {words.get(self.operator, self.operator)} {self.value}{switches}"

    def add_error(self, part: str, cause: str) -> None:
        self.errors[part] = f"The {_PARTS[part]} {cause}."


def switches_of(condition: dict[str, Any]) -> list[str]:
    return [name for name in SWITCHES if condition.get(name)]


def rows_in(data: QueryDict) -> list[ConditionRow]:
    columns = [data.getlist(part) for part in _PARTS]
    # An unticked box sends nothing, so each ticked box sends the number of its row.
    ticked = {name: data.getlist(name) for name in SWITCHES}
    rows = (
        ConditionRow(
            path, operator, value, [name for name in ticked if str(number) in ticked[name]]
        )
        for number, (path, operator, value) in enumerate(zip(*columns, strict=False), start=1)
    )
    return [row for row in rows if not row.is_blank]


def _read_value(text: str, *, is_text: bool) -> Any:
    """`is_text` is set where the condition can only compare text."""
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


def _read_list(text: str, *, is_text: bool) -> list[Any]:
    if bracketed := _BRACKETED.fullmatch(text.strip()):
        text = bracketed[bracketed.lastindex or 0]
    items = _ITEM.findall(text)
    bare = ",".join(unquoted for _, unquoted in items)
    if not is_text and (found := _COMMA_WITHIN_A_NUMBER.search(bare)):
        one, two = found[0].replace(",", ""), found[0].replace(",", ", ")
        raise UnclearValue(
            f"{found[0]} could be one number or two. Write {one} for one, or {two} for two"
        )
    is_one_with_spaces = len(items) == 1 and " " in bare.strip()
    if re.search(r"[;|]| or ", bare) or (is_one_with_spaces and not _GROUPED.fullmatch(bare)):
        raise UnclearValue("needs commas between its items. If it is one text, put it in quotes")
    written = (quoted or unquoted for quoted, unquoted in items)
    return [_read_value(each, is_text=is_text) for each in written if each.strip()]


def _ask_if_unclear(text: str) -> None:
    as_text = f'For text, write "{text}" in quotes'
    if _GROUPED_BY_POINTS.fullmatch(text):
        meanings = [text.replace(".", ""), *([str(float(text))] if text.count(".") == 1 else [])]
        raise UnclearValue(
            f"{text} can be read in two ways. Write {' or '.join(meanings)}. {as_text}"
        )
    if _NEARLY_A_NUMBER.fullmatch(text):
        raise UnclearValue(f"{text} is no plain number, such as 1500 or 19.99. {as_text}")
    if text in {"yes", "Yes", "no", "No"}:
        raise UnclearValue(f"{text} is unclear. For a switch, write true or false. {as_text}")
    if text in {"None", "null", "NULL", "nil", "undefined"}:
        raise UnclearValue(f"cannot be {text}, as no condition matches an empty field. {as_text}")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=isinstance(value, str) and not value.isprintable())
