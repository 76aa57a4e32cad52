"""What a grant allows, and what it never outranks. Wherever there is doubt, a person decides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from feedback.client.dialects import Item
from feedback.client.documents import differences, walk
from feedback.client.errors import Invalid
from feedback.client.masks import MASK
from feedback.client.wire.grants import ANY_VALUE, GrantCondition
from feedback.client.wire.requests import Verdict
from reviews.domain.calls import HIDDEN, Call
from reviews.domain.conditions import Condition, Operator, Truth, all_hold
from reviews.domain.rules import AutoRule, RuleInput, possible_refusals


@dataclass(frozen=True)
class Terms:
    """A tool and its approved arguments. Each condition frees the argument at its path."""

    tool: str
    args: dict[str, Any]
    conditions: Sequence[GrantCondition]

    def covers(self, args: dict[str, Any], call: Call) -> bool:
        """`args` are the call's arguments as JSON, whereas `call` has decimals as numbers."""
        return (
            call.tool == self.tool
            and not has_secret(args, call)
            and all(self._is_freed(place) for place in differences(self.args, args))
            and all(_has(call, condition.path) for condition in self.conditions)
            and all_hold(self._tests, call) is Truth.YES
        )

    def _is_freed(self, place: Sequence[str | int]) -> bool:
        steps = ["args", *map(str, place)]
        freed = (condition.path.split(".") for condition in self.conditions)
        return any(steps[: len(path)] == path for path in freed)

    @cached_property
    def _tests(self) -> list[Condition]:
        limited = (each for each in self.conditions if each.operator != ANY_VALUE)
        return [Condition.from_reply(each.model_dump()) for each in limited]


def _has(call: Call, path: str) -> bool:
    """A freed argument must still be given, since a tool's default may be anything."""
    try:
        return call.find(path) is not HIDDEN
    except LookupError:
        return False


def has_secret(args: dict[str, Any], call: Call) -> bool:
    """Two masks look alike whatever they hide, also where the agent did the masking itself."""
    return bool(call.masked) or any(isinstance(v, str) and MASK in v for _, v in walk(args))


def is_approvable_call(item: Item) -> bool:
    return item.name is not None and Verdict.APPROVE in item.allowed


def checked_terms(args: dict[str, Any], call: Call, conditions: Sequence[GrantCondition]) -> Terms:
    """The terms for an approved call. Raises `Invalid` unless that call itself meets them."""
    if has_secret(args, call):
        raise Invalid.field("grant", "cannot be given for a call that has a masked secret")
    for index, condition in enumerate(conditions):
        try:
            _check_condition(condition, args, call)
        except Invalid as error:
            raise error.under(f"grant.conditions.{index}") from None
    return Terms(str(call.tool), args, conditions)


def _check_condition(condition: GrantCondition, args: dict[str, Any], call: Call) -> None:
    if not condition.path.startswith("args.") or not _has(call, condition.path):
        raise Invalid.field("path", "must be an argument of the approved call, as `args.amount`")
    if condition.operator not in (ANY_VALUE, *Operator):
        raise Invalid.field("operator", f"must be one of {ANY_VALUE}, {', '.join(Operator)}")
    if condition.operator != ANY_VALUE:
        Condition.from_input(condition.model_dump())
    elif condition.value is not None:
        raise Invalid.field("value", f"does not go with `{ANY_VALUE}`")
    if not Terms(str(call.tool), args, [condition]).covers(args, call):
        raise Invalid.field("value", "must be met by the approved call itself")


def objections(rules: Mapping[str, AutoRule], case: RuleInput, *, queue: str) -> Iterator[str]:
    """Why no grant of this queue may approve these calls. Each continues "…, because"."""
    for name, policy in case.queues.items():
        if name != queue:
            yield f"such a call must pass the queue {name!r}"
        elif policy.grant_limit is None:
            yield f"the queue {name!r} allows no grants"
    for name in possible_refusals(rules, case):
        yield f"the auto rule {name!r} rejects such a call, or cannot read it"


def share_out[G](
    covering: Sequence[Sequence[G]], calls_left: Mapping[G, int | None]
) -> dict[G, list[int]] | None:
    """The indexes of the calls that each grant approves, or None unless every call gets a grant.

    `covering` has each call's grants. A grant with no count goes first, since it costs nothing.
    """
    shares: dict[G, list[int]] = {}
    for index, grants in sorted(enumerate(covering), key=lambda pair: len(pair[1])):
        uncounted = [grant for grant in grants if calls_left[grant] is None]
        with_room = [g for g in grants if len(shares.get(g, ())) < (calls_left[g] or 0)]
        if not (usable := uncounted or with_room):
            return None
        shares.setdefault(usable[0], []).append(index)
    return {grant: sorted(indexes) for grant, indexes in shares.items()}
