"""Reading a project's queues and rules."""

from collections.abc import Collection, Iterator
from uuid import UUID

from django.db.models import Count, F, Model, Q, QuerySet

from feedback.client.errors import NotFound
from feedback.client.wire.base import Identifier, Wire
from feedback.client.wire.requests import DEFAULT_QUEUE, RequestState
from feedback.domain.actors import RULE, Actor, Permission
from feedback.log.statements import ID, TEXT, prepared
from feedback.routing.handlers import parse
from feedback.routing.models import Route
from reviews.domain.auto_rules import AutoRule, Effect
from reviews.domain.queue_rules import QueueRule
from reviews.models import Match, Queue, Revision, Rule

_BY_PEOPLE = Q(
    ~Q(request__closed_by__startswith=f"{RULE}:"),
    request__state__in=(RequestState.APPROVED, RequestState.ANSWERED, RequestState.REJECTED),
)
_AGREED = Q(verdict="reject", request__state=RequestState.REJECTED) | Q(
    verdict="approve", request__state=RequestState.APPROVED, request__revision=1
)


class Named(Wire):
    name: Identifier


class Results(Wire):
    """What came of an auto rule's matches since it was last given other conditions."""

    decided: int = 0
    sampled: int = 0
    shadow: int = 0
    #: Of the sampled and shadowed requests that people have decided. An edit is no agreement.
    agreed: int = 0
    disagreed: int = 0


def queues_of(actor: Actor) -> QuerySet[Queue]:
    actor.require(Permission.AUDIT)
    return Queue.objects.of(actor.project_id).order_by("name")


def find_queue(name: str, *, actor: Actor) -> Queue:
    return _find(queues_of(actor), "queue", name)


def what_needs(queue: Queue) -> Iterator[str]:
    """Each would bring a removed queue back, under the default queue's policy."""
    if queue.name == DEFAULT_QUEUE:
        yield "new queues start from its policy"
    for rule in Rule.objects.of(queue.project_id).order_by("name"):
        if rule.definition["queue"] == queue.name:
            yield f"the {rule.get_kind_display()} {rule.name!r} names it"
    for route in Route.objects.filter(project=queue.project_id, removed_at=None).order_by("name"):
        if ("review", queue.name) in map(parse, route.definition["handlers"]):
            yield f"the route {route.name!r} names it"
    current = Revision.objects.filter(
        request__project=queue.project_id,
        request__state=RequestState.PENDING,
        number=F("request__revision"),
    )
    if current.filter(Q(request__queue=queue) | Q(request__asked_queue=queue)).exists():
        yield "requests that were filed in it, or moved to it, are still open"
    if any(queue.name in onward for onward in current.values_list("onward", flat=True)):
        yield "an open request is on its way to it"


def _find[M: Model](rows: QuerySet[M], what: str, name: str) -> M:
    """PostgreSQL refuses even to look for a NUL."""
    found = None if "\0" in name else rows.filter(name=name).first()
    if found is None:
        raise NotFound(f"There is no {what} {name!r}.")
    return found


def in_order(project_id: UUID, kind: Rule.Kind) -> list[Rule]:
    rules = _rules(project_id, str(kind))
    return sorted(rules, key=lambda rule: (rule.definition.get("order", 0), rule.name))


@prepared(ID, TEXT)
def _rules(project_id: UUID, kind: str) -> QuerySet[Rule]:
    return Rule.objects.of(project_id).filter(kind=kind)


def queue_rules_in(project_id: UUID) -> list[QueueRule]:
    return [QueueRule.from_reply(r.definition) for r in in_order(project_id, Rule.Kind.QUEUE)]


def auto_rules_in(project_id: UUID) -> dict[str, AutoRule]:
    stored = in_order(project_id, Rule.Kind.AUTO)
    return {rule.name: AutoRule.from_reply(rule.definition) for rule in stored}


def rules_of(kind: Rule.Kind, *, actor: Actor) -> list[Rule]:
    actor.require(Permission.AUDIT)
    return in_order(actor.project_id, kind)


def find_rule(kind: Rule.Kind, name: str, *, actor: Actor) -> Rule:
    actor.require(Permission.AUDIT)
    return _find(Rule.objects.of(actor.project_id).filter(kind=kind), str(kind.label), name)


def rule_names(rule_ids: Collection[str]) -> dict[str, str]:
    return {f"{RULE}:{r.id}": f"{r.name} (rule)" for r in Rule.objects.filter(pk__in=rule_ids)}


def results_of(rule: Rule) -> Results:
    counts = {effect.value: Count("pk", filter=Q(effect=effect)) for effect in Effect}
    counts |= {"agreed": Count("pk", filter=_BY_PEOPLE & _AGREED)}
    counts |= {"disagreed": Count("pk", filter=_BY_PEOPLE & ~_AGREED)}
    return Results(**_matches_of(rule).aggregate(**counts))


def disagreements_with(rule: Rule) -> QuerySet[Match]:
    found = _matches_of(rule).filter(_BY_PEOPLE & ~_AGREED)
    return found.select_related("request__delivery__thread").order_by("-number")


def _matches_of(rule: Rule) -> QuerySet[Match]:
    return rule.matches.filter(basis=rule.basis)
