"""The conditions of queue rules and auto rules: a path, an operator and a value."""

import json
import operator as op
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import IntEnum, StrEnum
from functools import cached_property, reduce
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from feedback.client.documents import Path, children, json_type
from feedback.client.wire.base import Identifier, Json, Wire

_INDEX = re.compile("0|[1-9][0-9]*")
_SPACING = re.compile(r"[\s_-]+")
_STARTS_AS_JSON = re.compile(r'\s*[{\[][\s\[{]*"')
_ONE_WORD = re.compile(r"\S{1,200}")
_KEYS_OF_A_TOOL = frozenset(
    {"tool", "toolname", "toolcall", "action", "actionname", "function", "functionname", "name"}
)
#: Rules run while the project's lock is held, so the search for similar fields is bounded.
_MOST_FIELDS_OF_ONE_NAME = 100
_DEEPEST = 100

#: A path, with None for each position in a list, and "" for a step into JSON that is text.
type Shape = tuple[str | None, ...]


MOST_LISTED = 200
LONGEST_VALUE = 1000


#: Stands for a value that is there and cannot be read. It has the type of no condition's value.
HIDDEN: Any = object()
_NAMES = ("tool", "graph")


class Truth(IntEnum):
    """In this order, `min` is "and" and `max` is "or"."""

    NO = 0
    #: The condition may hold, but its field is masked, of another type or misplaced. Never a match.
    UNREADABLE = 1
    YES = 2


class Operator(StrEnum):
    EQ = "eq"
    NE = "ne"
    GT = "gt"
    GTE = "gte"
    LT = "lt"
    LTE = "lte"
    IN = "in"
    NOT_IN = "not_in"
    STARTS_WITH = "starts_with"
    ENDS_WITH = "ends_with"
    CONTAINS = "contains"


ON_NUMBERS = frozenset({Operator.GT, Operator.GTE, Operator.LT, Operator.LTE})
ON_TEXT = frozenset({Operator.STARTS_WITH, Operator.ENDS_WITH, Operator.CONTAINS})
ON_LISTS = frozenset({Operator.IN, Operator.NOT_IN})
_NEGATIONS = frozenset({Operator.NE, Operator.NOT_IN})

_TESTS: dict[Operator, Callable[[Any, Any], bool]] = {
    Operator.EQ: op.eq,
    Operator.NE: op.ne,
    Operator.GT: op.gt,
    Operator.GTE: op.ge,
    Operator.LT: op.lt,
    Operator.LTE: op.le,
    Operator.IN: lambda found, listed: found in listed,
    Operator.NOT_IN: lambda found, listed: found not in listed,
    Operator.STARTS_WITH: str.startswith,
    Operator.ENDS_WITH: str.endswith,
    Operator.CONTAINS: op.contains,
}


def _fold_name(name: str) -> str:
    """Makes `amountEur` and `amount_eur` equal."""
    return _SPACING.sub("", name).casefold()


class SimilarFields:
    """Where else a call's arguments may hold a field that a condition did not find."""

    def __init__(self, args: Any) -> None:
        self._shapes: defaultdict[str, set[Shape]] = defaultdict(set)
        #: The tools that a question seems to be about, for one that is not a tool call.
        self.tools: set[str] = set()
        for shape, value in _walk(args, ()):
            name = _fold_name(next(filter(None, reversed(shape)), ""))
            self._shapes[name].add(shape)
            if name in _KEYS_OF_A_TOOL and isinstance(value, str) and _ONE_WORD.fullmatch(value):
                self.tools.add(value)

    def has_field_like(self, steps: Sequence[str]) -> bool:
        """Whether the field is there in another letter case, or under more or fewer parents.

        `order.id` is not like `customer.id`, and one item of a list is not like another.
        """
        wanted = tuple(None if _INDEX.fullmatch(step) else step for step in steps)
        names = _names(wanted)
        same_name = self._shapes.get(names[-1], set()) if names else set()
        return len(same_name) > _MOST_FIELDS_OF_ONE_NAME or any(
            shape != wanted[: len(shape)] and _one_is_within_the_other(_names(shape), names)
            for shape in same_name
        )


def _walk(value: Any, shape: Shape) -> Iterator[tuple[Shape, Any]]:
    """Yield each value with its shape, also inside JSON text, such as a model's raw arguments."""
    if value is None or len(shape) > _DEEPEST:
        return
    yield shape, value
    if isinstance(value, str) and _STARTS_AS_JSON.match(value):
        with suppress(ValueError, RecursionError):
            value, shape = json.loads(value), (*shape, "")
    for step, child in children(value):
        yield from _walk(child, (*shape, step if isinstance(step, str) else None))


def _names(shape: Shape) -> list[str]:
    return [_fold_name(step) for step in shape if step]


def _one_is_within_the_other(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    remaining = iter(longer)
    return all(name in remaining for name in shorter)


@dataclass(frozen=True)
class Call:
    """What conditions are tested on. A question that is no tool call has no `tool`."""

    graph: str | None
    tool: str | None
    args: Any
    #: The paths within `args` that redaction has masked.
    masked: Sequence[Path] = ()

    def find(self, path: str) -> Any:
        """The value at a path. Raises `LookupError` if there is none."""
        root, *steps = path.split(".")
        if root in _NAMES:
            if getattr(self, root) is None:
                raise LookupError(path)
            return getattr(self, root)
        if any(tuple(steps[:depth]) in self._masked for depth in range(len(steps) + 1)):
            return HIDDEN
        if steps and not _can_hold(self.args, steps[0]):
            raise LookupError(path)
        return reduce(_child, steps, self.args)

    @cached_property
    def similar_fields(self) -> SimilarFields:
        return SimilarFields(self.args)

    @cached_property
    def _masked(self) -> set[tuple[str, ...]]:
        return {tuple(map(str, place)) for place in self.masked}


def _can_hold(document: Any, step: str) -> bool:
    return isinstance(document, dict) or (
        isinstance(document, list) and _INDEX.fullmatch(step) is not None
    )


def _child(document: Any, step: str) -> Any:
    """An argument of the wrong shape may still hold the value: as JSON in a string, say."""
    if document is None:
        raise LookupError(step)
    if not _can_hold(document, step):
        return HIDDEN
    return document[step if isinstance(document, dict) else int(step)]


def _check_path(path: str) -> str:
    root, *steps = path.split(".")
    if path not in _NAMES and not (root == "args" and all(steps)):
        raise ValueError("must be `tool`, `graph`, or a place such as `args.amount`")
    return path


class Condition(Wire):
    path: Annotated[Identifier, AfterValidator(_check_path)]
    operator: Operator
    value: Json
    # Left out when false, so that saving an older rule again does not restart its results.
    may_be_absent: bool = Field(
        default=False,
        strict=True,
        exclude_if=op.not_,
        description="A call without this field does not match, though the rule names its tool.",
    )

    @field_validator("value")
    @classmethod
    def _could_match(cls, value: Any, info: ValidationInfo) -> Any:
        operator = info.data.get("operator")
        if operator is None:
            return value
        kind = _kind_of_list(value) if operator in ON_LISTS else _kind_of_value(value)
        if operator in ON_NUMBERS and kind != "number":
            raise ValueError("must be a number")
        if (operator in ON_TEXT or info.data.get("path") in _NAMES) and kind != "string":
            raise ValueError("must be text")
        if operator in ON_TEXT and not value:
            raise ValueError("must not be empty")
        return value

    @property
    def names_the_tool(self) -> bool:
        return self.path == "tool" and self.operator not in _NEGATIONS

    def test(self, call: Call, *, is_expected: bool = False) -> Truth:
        """`is_expected` means that the rule names the tool, and so knows which fields to expect."""
        try:
            found = call.find(self.path)
        except LookupError:
            return self._without_the_field(call, is_expected=is_expected)
        if found is None and self.may_be_absent:
            return self._without_the_field(call, is_expected=is_expected)
        example = self.value[0] if self.operator in ON_LISTS else self.value
        if _kind(found) != _kind(example):
            return Truth.UNREADABLE
        holds = _TESTS[self.operator](_exact(found), _exact(self.value))
        is_found = holds != (self.operator in _NEGATIONS)
        if not is_found and isinstance(found, str) and self._holds_loosely(found) != holds:
            return Truth.UNREADABLE
        return Truth.YES if holds else Truth.NO

    def _without_the_field(self, call: Call, *, is_expected: bool) -> Truth:
        if self.path == "tool":
            in_doubt = self.names_the_tool and any(
                map(self._holds_loosely, call.similar_fields.tools)
            )
        elif is_expected and not self.may_be_absent:
            in_doubt = True
        else:
            in_doubt = call.similar_fields.has_field_like(self.path.split(".")[1:])
        return Truth.UNREADABLE if in_doubt else Truth.NO

    def _holds_loosely(self, found: str) -> bool:
        """Whether it holds once letter case and outer spaces are ignored, as in `Production `."""
        trimmed = found if self.operator is Operator.CONTAINS else found.strip()
        return _TESTS[self.operator](self._fold(trimmed), self._folded_value)

    def _fold(self, text: str) -> str:
        is_a_whole_name = self.path in _NAMES and self.operator not in ON_TEXT
        return _fold_name(text) if is_a_whole_name else text.casefold()

    @cached_property
    def _folded_value(self) -> str | set[str]:
        is_list = self.operator in ON_LISTS
        return set(map(self._fold, self.value)) if is_list else self._fold(self.value)


def all_hold(conditions: Sequence[Condition], call: Call) -> Truth:
    truth, is_expected = Truth.YES, any(each.names_the_tool for each in conditions)
    for condition in conditions:
        if (truth := min(truth, condition.test(call, is_expected=is_expected))) is Truth.NO:
            break
    return truth


def _kind_of_value(value: Any) -> str:
    if (kind := _kind(value)) not in {"string", "number", "boolean"}:
        raise ValueError("must be text, a number, true or false")
    if isinstance(value, str) and len(value) > LONGEST_VALUE:
        raise ValueError(f"must be at most {LONGEST_VALUE} characters")
    return kind


def _kind_of_list(value: Any) -> str:
    if not isinstance(value, list) or not 0 < len(value) <= MOST_LISTED:
        raise ValueError(f"must be a list of 1 to {MOST_LISTED} values")
    kind, *others = set(map(_kind_of_value, value))
    if others:
        raise ValueError("must list values of one type")
    return kind


def _kind(value: Any) -> str:
    return "number" if isinstance(value, Decimal) else json_type(value)


def _exact(value: Any) -> Any:
    """A float as the decimal that was written, so that 19.99 equals `Decimal("19.99")`."""
    if isinstance(value, list):
        return [_exact(item) for item in value]
    return Decimal(repr(value)) if isinstance(value, float) else value
