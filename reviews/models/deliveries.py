"""Deliveries, the endings that wait for a resumer, and the resumers that are alive."""

from collections.abc import Iterable
from typing import Any, Self

from django.db import models
from django.db.models import OuterRef
from django.db.models.functions import Now

from feedback.client.wire.deliveries import DeliveryState
from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project
from feedback.work.models import Presence, PresenceQuerySet
from reviews.models.requests import Request
from reviews.models.threads import Thread

#: These hold back a thread's later deliveries until a person retries or dismisses them.
BLOCKING_STATES = (DeliveryState.FAILED.value, DeliveryState.NEEDS_OPERATOR.value)
#: In these states the answer was not delivered, and never will be.
PASSED_STATES = (DeliveryState.STALE.value, DeliveryState.CHANGED.value)

_WAITING = models.Q(state=DeliveryState.WAITING.value)
_BLOCKING = models.Q(state__in=BLOCKING_STATES, dismissed=False)
# `__in`, because SQLite uses no index for a bare boolean column, and every page counts these.
_LOST = models.Q(is_lost_approval__in=[True], dismissed=False)


def tool_failures(tools: Iterable[dict[str, Any]]) -> str:
    """A line for each approved call that failed or did not run."""
    otherwise = {"error": "It failed.", "not_run": "It did not run."}
    failed = (tool for tool in tools if tool["status"] in otherwise)
    return "\n".join(f"{t['name']}: {t.get('detail') or otherwise[t['status']]}" for t in failed)


class DeliveryQuerySet(models.QuerySet["Delivery"]):
    def waiting(self) -> Self:
        return self.filter(_WAITING)

    def of_calls(self) -> Self:
        return self.filter(collect_by__isnull=False)

    def of_pauses(self) -> Self:
        """The deliveries that are for resumers. A tool call's is collected by its own caller."""
        return self.filter(collect_by=None)

    def flagged(self) -> Self:
        return self.filter(_BLOCKING | _LOST)

    def blocking(self) -> Self:
        return self.filter(_BLOCKING)

    def flagged_like(self, delivery: "Delivery") -> Self:
        """The thread's other flagged deliveries with the same state and cause, as in one batch."""
        if delivery.state == DeliveryState.DELIVERED:  # Each tool that failed has its own cause.
            return self.none()
        same = {name: getattr(delivery, name) for name in ("state", "cause", "override")}
        return self.flagged().filter(thread=delivery.thread_id, **same).exclude(pk=delivery.pk)

    def unsettled(self) -> Self:
        return self.filter(_WAITING | _BLOCKING)

    def ready(self) -> Self:
        """The waiting deliveries that are due, and first in line on their thread."""
        ahead = Delivery.objects.unsettled().filter(
            thread=OuterRef("thread"), position__lt=OuterRef("position")
        )
        due = models.Q(retry_at=None) | models.Q(retry_at__lte=Now())
        return self.waiting().of_pauses().filter(due, ~models.Exists(ahead))

    def on_free_threads(self) -> Self:
        ends = "thread__lease_ends_at"
        return self.filter(models.Q(**{ends: None}) | models.Q(**{f"{ends}__lte": Now()}))


class Delivery(models.Model):
    """The outbox row of an answer. It is worked on under its thread's lease."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    request = models.OneToOneField(Request, models.PROTECT)
    thread = models.ForeignKey(Thread, models.PROTECT, db_index=False)
    #: The log position of the entry that closed the request.
    position = models.BigIntegerField()

    #: Never `running`: that is read from the lease, so it ends by itself when a resumer dies.
    state = models.CharField(max_length=16, default=DeliveryState.WAITING.value)
    cause = models.TextField(null=True)
    run = models.CharField(max_length=16, null=True)
    tools = DocumentField(default=list)
    result = DocumentField(default=None)
    next_requests = DocumentField(default=list)
    #: A person approved, but the graph had moved on or the tool failed. Such a delivery is flagged,
    #: but does not block later ones.
    is_lost_approval = models.BooleanField(default=False)
    #: The resumer's name for the risk that made it hold the answer. A person may accept that risk.
    override = models.TextField(null=True)
    #: The `override` that a person has accepted.
    overridden = models.TextField(null=True)
    dismissed = models.BooleanField(default=False)
    finished_at = models.DateTimeField(null=True)
    #: Set only for a tool call: when its answer lapses, unless it has been claimed.
    collect_by = models.DateTimeField(null=True)

    attempted = models.BooleanField(default=False)
    lease_token = models.BigIntegerField(null=True)
    #: When the present try began. A batch's later deliveries have None until they are attempted.
    started_at = models.DateTimeField(null=True)
    tries = models.PositiveIntegerField(default=0)
    retry_at = models.DateTimeField(null=True)
    last_error = models.TextField(null=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        indexes = (
            models.Index(fields=("state", "project", "position"), name="delivery_state"),
            models.Index(fields=("thread", "position"), name="delivery_order"),
            models.Index(fields=("is_lost_approval", "project"), name="delivery_lost"),
        )
        verbose_name_plural = "deliveries"

    @property
    def is_call(self) -> bool:
        return self.collect_by is not None

    @property
    def is_flagged(self) -> bool:
        return (self.state in BLOCKING_STATES or self.is_lost_approval) and not self.dismissed

    @property
    def shown_cause(self) -> str | None:
        if self.state == DeliveryState.DELIVERED and (failures := tool_failures(self.tools)):
            return failures
        return self.cause or self.last_error

    @property
    def shown_state(self) -> DeliveryState:
        if self.state == DeliveryState.WAITING and self.is_call and self.attempted:
            return DeliveryState.RUNNING if self.thread.is_leased else DeliveryState.NEEDS_OPERATOR
        if self.state == DeliveryState.WAITING and self.lease_token == self.thread.lease_token:
            return DeliveryState.RUNNING if self.thread.is_leased else DeliveryState.WAITING
        return DeliveryState(self.state)


class Ending(models.Model):
    """How a request ended when no resumer saw it. It is kept until a resumer has been told."""

    id = models.UUIDField(primary_key=True, default=new_id)
    request = models.ForeignKey(Request, models.CASCADE)
    thread = models.ForeignKey(Thread, models.CASCADE)
    state = models.CharField(max_length=16)
    cause = models.TextField(null=True)
    #: The lease token of the last claim that included this ending.
    lease_token = models.BigIntegerField(null=True)


class ResumerQuerySet(PresenceQuerySet["Resumer"]):
    def for_delivery(self) -> Self:
        """A subquery for deliveries: the live resumers that may resume each delivery's thread."""
        its_own = models.Q(owners=None) | models.Q(owners__contains=OuterRef("thread__owner"))
        place = {"project": OuterRef("project"), "graph": OuterRef("thread__graph")}
        return self.alive().filter(its_own, **place)


class Resumer(Presence):
    """A worker or runner that has one graph loaded."""

    class Kind(models.TextChoices):
        WORKER = "worker"
        RUNNER = "runner"
        SERVER = "server"

    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    graph = models.TextField()
    kind = models.CharField(max_length=16, choices=Kind)
    version = models.TextField(null=True)
    accepts_versions = DocumentField(default=list)
    protocol = models.PositiveSmallIntegerField(default=1)
    #: The keys of the agent whose threads it resumes, or None if it may resume any.
    owners = DocumentField(default=None)
    #: When the resumer was last told that some threads need a newer protocol.
    warned_at = models.DateTimeField(null=True)

    objects = ResumerQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint("project", "graph", "name", name="resumer_name"),)

    @property
    def versions(self) -> set[str | None]:
        return {self.version, *self.accepts_versions}

    def works_for(self, owner: str) -> bool:
        return self.owners is None or owner in self.owners

    def takes(self, path: str) -> models.Q:
        """A filter for the threads of its graph that this resumer can resume."""
        theirs = {} if self.owners is None else {f"{path}owner__in": self.owners}
        return models.Q(**{f"{path}protocol__lte": self.protocol}, **theirs)

    def speaks(self, protocol: int) -> bool:
        """A server's row stands for the desk's own workers, which speak every protocol."""
        return self.kind == self.Kind.SERVER or self.protocol >= protocol
