"""How a grant reads: in one sentence, on pages, and in the API."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.template.defaultfilters import pluralize
from django.utils import timezone

from feedback.access.queries import actor_names
from feedback.client.wire import grants as wire
from feedback.client.wire.grants import ANY_VALUE, GrantCondition
from feedback.domain.actors import GRANT, Actor, Permission
from reviews.domain.conditions import OPERATORS, Operator
from reviews.domain.grants import Terms
from reviews.models import Grant, Request
from reviews.policy.grants import LIVE, end_of, grants_of, may_revoke
from reviews.presentation.text import json_text, listed

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
_MOST_EXACT_NAMED = 4
_LONGEST_VALUE = 60
_ERASED = "What this grant allowed has been erased."


@dataclass(frozen=True)
class ShownGrant:
    grant: Grant
    sentence: str
    end: Grant.End | None
    #: The person who revoked it.
    revoker: str | None
    may_revoke: bool


def span_in_words(seconds: float) -> str:
    """In the largest unit that divides it, such as "90 minutes"."""
    unit, size = next(((u, s) for u, s in _UNITS.items() if seconds % s == 0), ("second", 1))
    return f"{seconds / size:,.10g} {unit}{pluralize(seconds / size)}"


def sentence_for(
    terms: Terms, *, agent: str, graph: str | None, seconds: float, max_calls: int | None
) -> str:
    """An agent's words are written as JSON, so that they cannot pass for part of the sentence."""
    calls = "any number of calls"
    if max_calls is not None:
        calls = f"up to {max_calls:,} more call{pluralize(max_calls)}"
    source = agent if graph is None else f"{agent} in {_json(graph)}"
    return (
        f"For {span_in_words(seconds)}, {source} may make {calls} of {_json(terms.tool)} on the "
        f"same thread without review, {_arguments_in_words(terms)}."
    )


def _arguments_in_words(terms: Terms) -> str:
    by_path = groupby(sorted(terms.conditions, key=attrgetter("path")), attrgetter("path"))
    freed = [_freed_in_words(path, [*conditions]) for path, conditions in by_path]
    touched = {condition.path.split(".")[1] for condition in terms.conditions}
    exact = {name: value for name, value in terms.args.items() if name not in touched}
    is_brief = len(exact) <= _MOST_EXACT_NAMED and all(
        len(_json([name, value])) <= _LONGEST_VALUE for name, value in exact.items()
    )
    if is_brief and all(condition.path.count(".") == 1 for condition in terms.conditions):
        clauses = [*freed, *(f"{_name(name)} is {_json(value)}" for name, value in exact.items())]
    else:
        clauses = [*freed, f"{'all else is' if freed else 'the arguments are'} exactly as approved"]
    return f"if {listed(clauses)}" if clauses else "with no arguments"


def _freed_in_words(path: str, conditions: Sequence[GrantCondition]) -> str:
    name = _name(path.removeprefix("args."))
    limits = [each for each in conditions if each.operator != ANY_VALUE]
    if [each.operator for each in limits] == [Operator.GTE, Operator.LTE]:
        return f"{name} is from {_json(limits[0].value)} to {_json(limits[1].value)}"
    return f"{name} {' and '.join(map(_limit_in_words, limits)) or 'has any value'}"


def _limit_in_words(limit: GrantCondition) -> str:
    if limit.operator == Operator.RUNS:
        return f"is a single {_json(limit.value)} command"
    return f"{OPERATORS[Operator(limit.operator)]} {_json(limit.value)}"


def _name(name: str) -> str:
    is_plain = name.isascii() and name.replace(".", "_").isidentifier()
    return name if is_plain else _json(name)


def _json(value: Any) -> str:
    return json_text(value, indent=None)


def _sentence_of(grant: Grant, agent: str) -> str:
    if not grant.thread_id:
        return _ERASED
    terms, graph, count = grant.terms, grant.graph_id, grant.max_calls
    return sentence_for(terms, agent=agent, graph=graph, seconds=grant.seconds, max_calls=count)


def sentence_given_with(request: Request) -> str | None:
    grant = Grant.objects.filter(request=request).first()
    return _sentence_of(grant, actor_names([grant.owner])[grant.owner]) if grant else None


def as_shown(found: Sequence[Grant], *, actor: Actor) -> list[ShownGrant]:
    revokers = {g: str(g.ended_by) for g in found if g.end == Grant.End.REVOKED}
    names, now = actor_names([*(g.owner for g in found), *revokers.values()]), timezone.now()
    ends = {grant: end_of(grant, now) for grant in found}
    return [
        ShownGrant(
            grant,
            _sentence_of(grant, names[grant.owner]),
            end,
            names[revokers[grant]] if grant in revokers else None,
            may_revoke=end is None and may_revoke(grant, actor),
        )
        for grant, end in ends.items()
    ]


def grants_about(request: Request, *, actor: Actor) -> list[ShownGrant]:
    """The grants that approved a closed request, or else the grant that was given with it."""
    if request.is_pending or not actor.can(Permission.REVIEW, Permission.AUDIT):
        return []
    if not request.is_approved_by_grant:
        return as_shown([*grants_of(actor).filter(request=request)], actor=actor)
    voters = request.decisions.values_list("actor", flat=True)
    used = grants_of(actor).filter(pk__in=[voter.removeprefix(f"{GRANT}:") for voter in voters])
    return as_shown([*used.order_by("position")], actor=actor)


def grants_as_wire(found: Sequence[Grant]) -> list[wire.Grant]:
    names, now = actor_names(grant.owner for grant in found), timezone.now()
    return [_as_wire(grant, names[grant.owner], end_of(grant, now)) for grant in found]


def _as_wire(grant: Grant, agent: str, end: Grant.End | None) -> wire.Grant:
    shown = {
        "summary": _sentence_of(grant, agent),
        "giver": grant.giver.actor_id,
        "giver_name": grant.giver.email,
        "queue": grant.queue.name,
        "agent": agent,
        "state": LIVE if end is None else end.value,
    }
    as_stored = wire.Grant.model_fields.keys() - shown.keys()
    return wire.Grant.from_reply(shown | {name: getattr(grant, name) for name in as_stored})
