"""Which answers are stuck, and who is to hear of them.

This reads the deliveries as they stand, so it finds one however it came to be stuck.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.utils import timezone

from feedback.access.models import Member
from feedback.access.queries import active_members
from feedback.client.wire.deliveries import DeliveryState
from feedback.domain.actors import Role
from feedback.log.models import Entry
from notifications.stuck.reasons import REASONS, TOOL_FAILED
from reviews.models import Decision, Delivery, Request, Resumer
from reviews.models.deliveries import tool_failures

STUCK_ENTRY = "delivery.stuck"
#: Long enough for a deploy to restart its resumers.
LONGEST_WAIT = timedelta(minutes=5)


@dataclass(frozen=True)
class Group:
    """Deliveries of one graph and queue that are stuck for one reason. The first stands for all."""

    reason: str
    graph: str
    count: int
    delivery_id: UUID
    request_id: UUID
    event_id: UUID
    title: str
    cause: str | None

    @property
    def summary(self) -> str:
        return REASONS[self.reason].summary

    @property
    def next_step(self) -> str:
        return REASONS[self.reason].next_step

    @property
    def url(self) -> str:
        return Request(id=self.request_id).url

    @property
    def others(self) -> int:
        return self.count - 1


def stuck() -> QuerySet[Delivery]:
    """Flagged, or waiting for too long on a thread that nobody is running."""
    limit = timezone.now() - LONGEST_WAIT
    just_moved = _entries_on_it().filter(occurred_at__gt=limit)
    overdue = Delivery.objects.waiting().on_free_threads()
    overdue = overdue.filter(~Exists(just_moved), request__closed_at__lte=limit)
    return (Delivery.objects.flagged() | overdue).filter(request__event__erased_at=None)


def not_yet_alerted() -> QuerySet[Delivery]:
    """One that is stuck anew counts again, once its quiet time is over."""
    is_anew = Q(_moved_since_alert(), alerted__quiet_until__lte=timezone.now())
    return stuck().filter(Q(alerted=None) | is_anew)


def _moved_since_alert() -> Exists:
    return Exists(_entries_on_it().filter(occurred_at__gt=OuterRef("alerted__alerted_at")))


def _entries_on_it() -> QuerySet[Entry]:
    """Those of its tries, and of what people have done about it."""
    entries = Entry.objects.filter(about=OuterRef("request__event"), type__startswith="delivery.")
    return entries.exclude(type=STUCK_ENTRY)


def still_stuck(alert_id: UUID) -> QuerySet[Delivery]:
    """What an alert covered, less all that has been mended or retried since.

    One whose thread happens to be running stays, because no later alert would cover it.
    """
    left = Delivery.objects.flagged() | Delivery.objects.waiting().filter(~_moved_since_alert())
    return left.filter(alerted__alert_id=alert_id)


def people_to_tell(project_id: UUID, deliveries: QuerySet[Delivery]) -> list[Member]:
    votes = Decision.objects.filter(request__delivery__in=deliveries.values("pk"))
    voters = set(votes.values_list("actor", flat=True))
    members = active_members().filter(project=project_id).order_by("email")
    return [each for each in members if each.role == Role.ADMIN or each.actor_id in voters]


def of_concern_to(member: Member, deliveries: QuerySet[Delivery]) -> QuerySet[Delivery]:
    """All of them for an admin, and for anyone else those that they voted on."""
    if not active_members().filter(pk=member.pk).exists():
        return deliveries.none()
    if member.role == Role.ADMIN:
        return deliveries
    votes = Decision.objects.filter(request=OuterRef("request"), actor=member.actor_id)
    return deliveries.filter(Exists(votes))


def groups_of(deliveries: QuerySet[Delivery]) -> list[Group]:
    rows = deliveries.order_by("position").values(
        "request_id",
        "request__queue",
        "cause",
        "last_error",
        "tools",
        "pk",
        event_id=F("request__event"),
        title=F("request__title"),
        graph=F("thread__graph"),
        reason=_reason(),
    )
    alike: defaultdict[tuple[str, str, UUID], list[Any]] = defaultdict(list)
    for row in rows:
        alike[row["reason"], row["graph"], row["request__queue"]].append(row)
    return [
        Group(
            count=len(group),
            delivery_id=group[0]["pk"],
            cause=_cause(group[0]),
            **{n: group[0][n] for n in ("reason", "graph", "request_id", "event_id", "title")},
        )
        for group in alike.values()
    ]


def _cause(row: dict[str, Any]) -> str | None:
    cause: str | None = row["cause"] or row["last_error"]
    return tool_failures(row["tools"]) if row["reason"] == TOOL_FAILED else cause


def _reason() -> Case:
    """A key of `REASONS`."""
    blocking = Delivery.objects.blocking()
    ahead = blocking.filter(thread=OuterRef("thread"), position__lt=OuterRef("position"))
    resumers = Resumer.objects.for_delivery()
    able = resumers.filter(protocol__gte=OuterRef("thread__protocol"))
    return Case(
        When(state=DeliveryState.FAILED, then=Value("failed")),
        When(state=DeliveryState.DELIVERED, then=Value(TOOL_FAILED)),
        When(state=DeliveryState.STALE, then=Value("stale")),
        When(state=DeliveryState.CHANGED, then=Value("changed")),
        When(state=DeliveryState.NEEDS_OPERATOR, override=None, then=Value("held")),
        When(state=DeliveryState.NEEDS_OPERATOR, then=Value("held_for_consent")),
        When(Exists(ahead), then=Value("behind")),
        When(~Exists(resumers), then=Value("no_resumer")),
        When(~Exists(able), then=Value("old_resumer")),
        default=Value("waiting"),
    )
