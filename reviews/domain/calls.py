"""A call as conditions see it, and finding a field in it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from feedback.client.documents import Path, children
from feedback.client.masks import MASK
from reviews.domain.commands import Command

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


#: Stands for a value that is there and cannot be read. It has the type of no condition's value.
HIDDEN: Any = object()


def fold_name(name: str) -> str:
    """Makes `amountEur` and `amount_eur` equal."""
    return _SPACING.sub("", name).casefold()


class SimilarFields:
    """Where else a call's arguments may hold a field that a condition did not find."""

    def __init__(self, args: Any) -> None:
        self._shapes: defaultdict[str, set[Shape]] = defaultdict(set)
        #: The tools that a question seems to be about, for one that is not a tool call.
        self.tools: set[str] = set()
        for shape, value in _walk(args, ()):
            name = fold_name(next(filter(None, reversed(shape)), ""))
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
    return [fold_name(step) for step in shape if step]


def _one_is_within_the_other(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    remaining = iter(longer)
    return all(name in remaining for name in shorter)


@dataclass(frozen=True)
class Origin:
    """Where a request comes from, as its agent tells it."""

    graph: str | None = None
    thread: str | None = None
    requester: str | None = None
    metadata: Any = None


@dataclass(frozen=True)
class Call:
    """What conditions are tested on. A question that is no tool call has no `tool`."""

    origin: Origin
    tool: str | None
    args: Any
    #: The paths within `args` that redaction has masked.
    masked: Sequence[Path] = ()

    def find(self, path: str) -> Any:
        """The value at a path. Raises `LookupError` if there is none."""
        root, *steps = path.split(".")
        if root == "args":
            return HIDDEN if self._is_masked(tuple(steps)) else _value_at(self.args, steps)
        if root == "metadata":
            # No list is kept of the places that were masked in it.
            found = _value_at(self.origin.metadata, steps)
            return HIDDEN if MASK in str(found) else found
        found = self.tool if root == "tool" else getattr(self.origin, root)
        if found is None:
            raise LookupError(path)
        return found

    def has_field_like(self, path: str) -> bool:
        root, *steps = path.split(".")
        fields = self._similar_metadata if root == "metadata" else self.similar_fields
        return fields.has_field_like(steps)

    def command_at(self, path: str) -> Command | None:
        """The field as a shell command. It is read once, however many rules test it."""
        if path not in self._commands:
            self._commands[path] = Command.read(self.find(path))
        return self._commands[path]

    def _is_masked(self, steps: tuple[str, ...]) -> bool:
        """Whether the field is masked, lies within a masked one, or holds one."""
        places = (tuple(steps[:depth]) for depth in range(len(steps) + 1))
        return steps in self._above_masks or any(place in self._masked for place in places)

    @cached_property
    def similar_fields(self) -> SimilarFields:
        return SimilarFields(self.args)

    @cached_property
    def _similar_metadata(self) -> SimilarFields:
        return SimilarFields(self.origin.metadata)

    @cached_property
    def _commands(self) -> dict[str, Command | None]:
        return {}

    @cached_property
    def _masked(self) -> set[tuple[str, ...]]:
        return {tuple(map(str, place)) for place in self.masked}

    @cached_property
    def _above_masks(self) -> set[tuple[str, ...]]:
        return {place[:depth] for place in self._masked for depth in range(len(place))}


def _value_at(document: Any, steps: Sequence[str]) -> Any:
    if steps and not _can_hold(document, steps[0]):
        raise LookupError(steps[0])
    return reduce(_child, steps, document)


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
