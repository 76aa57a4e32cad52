"""A rule's conditions as rows of fields, and in words."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Self

from django.http import QueryDict

from feedback.client.documents import same
from reviews.console.forms.values import Unclear, read_list, read_value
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
    may_be_absent: bool = False
    #: By the name of the part that is at fault.
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def showing(cls, condition: dict[str, Any]) -> Self:
        """The value is written plainly, unless that would be read back as something else."""
        value = condition["value"]
        values = value if isinstance(value, list) else [value]
        plainly = ", ".join(each if isinstance(each, str) else _quoted(each) for each in values)
        row = cls(condition["path"], condition["operator"], plainly)
        row.may_be_absent = condition.get("may_be_absent", False)
        if not (plainly and plainly.isprintable() and row._reads_as(value)):
            row.value = ", ".join(map(_quoted, values))
        return row

    def _reads_as(self, value: Any) -> bool:
        try:
            return same(self.condition()["value"], value)
        except Unclear:
            return False

    @property
    def is_blank(self) -> bool:
        return not (self.path.strip() or self.value.strip())

    def condition(self) -> dict[str, Any]:
        """Raises `Unclear` if the value could mean more than one thing."""
        path = self.path.strip()
        is_a_name = path in {"tool", "graph"}
        if is_a_name:
            self._check_names()
        read = read_list if self.operator in ON_LISTS else read_value
        value = read(self.value, is_text=is_a_name or self.operator in ON_TEXT)
        is_unquoted = value == self.value.strip()
        if self.operator in {Operator.EQ, Operator.NE} and is_unquoted and "," in self.value:
            raise Unclear("looks like a list. Use “is one of”, or put one text in quotes")
        absence = {"may_be_absent": True} if self.may_be_absent else {}
        return {"path": path, "operator": self.operator, "value": value, **absence}

    def _check_names(self) -> None:
        """Taken literally, these would match no tool, and the rule would never hold."""
        bare = re.sub(r'"(?:[^"\\]|\\.)*"', "", self.value)
        if "*" in bare:
            raise Unclear("takes no wildcard. Use “starts with”, “ends with” or “contains”")
        if "," in bare and self.operator not in ON_LISTS:
            raise Unclear("looks like a list. Use “is one of”, or put one name in quotes")

    def in_words(self) -> str:
        words = {operator.value: said for operator, said in OPERATORS.items()}
        absence = " (may be absent)" if self.may_be_absent else ""
        return f"{self.path} {words.get(self.operator, self.operator)} {self.value}{absence}"

    def blame(self, part: str, cause: str) -> None:
        self.errors[part] = f"The {_PARTS[part]} {cause}."


def rows_in(data: QueryDict) -> list[Row]:
    columns = [data.getlist(part) for part in _PARTS]
    # A box that is not ticked sends nothing, so each one that is sends the number of its row.
    ticked = data.getlist("may_be_absent")
    rows = (
        Row(path, operator, value, may_be_absent=str(number) in ticked)
        for number, (path, operator, value) in enumerate(zip(*columns, strict=False), start=1)
    )
    return [row for row in rows if not row.is_blank]


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=isinstance(value, str) and not value.isprintable())
