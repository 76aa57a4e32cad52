"""A rule's conditions as rows of three fields, and in words."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

from django.http import QueryDict

from feedback.client.documents import same
from reviews.domain.conditions import ON_LISTS, ON_TEXT, Operator

OPERATORS = {
    Operator.EQ: "is",
    Operator.NE: "is not",
    Operator.GT: "is over",
    Operator.GTE: "is at least",
    Operator.LT: "is under",
    Operator.LTE: "is at most",
    Operator.IN: "is one of",
    Operator.NOT_IN: "is none of",
    Operator.STARTS_WITH: "starts with",
    Operator.ENDS_WITH: "ends with",
    Operator.CONTAINS: "contains",
}
_PARTS = {"path": "field", "operator": "comparison", "value": "value"}


@dataclass
class Row:
    path: str = ""
    operator: str = Operator.EQ
    value: str = ""
    #: By the name of the part that is at fault.
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def showing(cls, condition: dict[str, Any]) -> Self:
        """The value is written plainly, unless that would be read back as something else."""
        value = condition["value"]
        values = value if isinstance(value, list) else [value]
        plainly = ", ".join(each if isinstance(each, str) else _quoted(each) for each in values)
        row = cls(condition["path"], condition["operator"], plainly)
        if not (plainly and plainly.isprintable() and same(row.condition()["value"], value)):
            row.value = ", ".join(map(_quoted, values))
        return row

    @property
    def is_blank(self) -> bool:
        return not (self.path.strip() or self.value.strip())

    def condition(self) -> dict[str, Any]:
        path = self.path.strip()
        is_text = self.operator in ON_TEXT or path in {"tool", "graph"}
        read = _read_list if self.operator in ON_LISTS else _read
        return {"path": path, "operator": self.operator, "value": read(self.value, is_text=is_text)}

    def in_words(self) -> str:
        words = {operator.value: said for operator, said in OPERATORS.items()}
        return f"{self.path} {words.get(self.operator, self.operator)} {self.value}"

    def blame(self, part: str, cause: str) -> None:
        self.errors[part] = f"The {_PARTS[part]} {cause}."


def rows_in(data: QueryDict) -> list[Row]:
    columns = (data.getlist(part) for part in _PARTS)
    rows = (Row(*parts) for parts in zip(*columns, strict=False))
    return [row for row in rows if not row.is_blank]


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=isinstance(value, str) and not value.isprintable())


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _read(text: str, *, is_text: bool) -> Any:
    value = _parsed(text)
    is_literal = isinstance(value, str) or (isinstance(value, int | float) and not is_text)
    return value if is_literal else text.strip() or None


def _read_list(text: str, *, is_text: bool) -> list[Any]:
    quoted = _parsed(f"[{text}]")
    if quoted and all(isinstance(each, str) for each in quoted):
        return list(quoted)
    return [_read(each, is_text=is_text) for each in text.split(",") if each.strip()]
