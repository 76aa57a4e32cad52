"""Where else a call may hold what a condition looked for and did not find."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from feedback.client.documents import children

INDEX = re.compile("0|[1-9][0-9]*")
_SPACING = re.compile(r"[\s_-]+")
_STARTS_AS_JSON = re.compile(r'\s*[{\[][\s\[{]*"')
_ONE_WORD = re.compile(r"\S{1,200}")
_KEYS_OF_A_TOOL = frozenset(
    {"tool", "toolname", "toolcall", "action", "actionname", "function", "functionname", "name"}
)
#: Rules run while the project's lock is held. Beyond these, a field may be anywhere.
_MOST_NAMESAKES = 100
_DEEPEST = 100

#: A path, with None for each position in a list, and "" for a step into JSON that is text.
type Shape = tuple[str | None, ...]


def folded(name: str) -> str:
    """`amountEur` and `amount_eur` are one name in two cases."""
    return _SPACING.sub("", name).casefold()


class Lookalikes:
    def __init__(self, args: Any) -> None:
        self._shapes: defaultdict[str, set[Shape]] = defaultdict(set)
        #: For a question in no dialect of calls: the tools that it seems to be about.
        self.tools: set[str] = set()
        for shape, value in _places(args, ()):
            name = folded(next(filter(None, reversed(shape)), ""))
            self._shapes[name].add(shape)
            if name in _KEYS_OF_A_TOOL and isinstance(value, str) and _ONE_WORD.fullmatch(value):
                self.tools.add(value)

    def has_one_for(self, steps: Sequence[str]) -> bool:
        """Whether the field is there in another case, or under more or fewer parents.

        `order.id` is no lookalike of `customer.id`, nor is one item of a list of another.
        """
        wanted = tuple(None if INDEX.fullmatch(step) else step for step in steps)
        names = _names(wanted)
        namesakes = self._shapes.get(names[-1], set()) if names else set()
        return len(namesakes) > _MOST_NAMESAKES or any(
            shape != wanted[: len(shape)] and _one_is_within_the_other(_names(shape), names)
            for shape in namesakes
        )


def _places(value: Any, shape: Shape) -> Iterator[tuple[Shape, Any]]:
    """With those inside JSON that is held as text, as a model's raw arguments are."""
    if value is None or len(shape) > _DEEPEST:
        return
    yield shape, value
    if isinstance(value, str) and _STARTS_AS_JSON.match(value):
        with suppress(ValueError, RecursionError):
            value, shape = json.loads(value), (*shape, "")
    for step, child in children(value):
        yield from _places(child, (*shape, step if isinstance(step, str) else None))


def _names(shape: Shape) -> list[str]:
    return [folded(step) for step in shape if step]


def _one_is_within_the_other(one: list[str], other: list[str]) -> bool:
    shorter, longer = sorted((one, other), key=len)
    remaining = iter(longer)
    return all(name in remaining for name in shorter)
