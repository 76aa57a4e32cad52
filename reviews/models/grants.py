"""Grants. Each is logged in the story of the request that it was given with, and erased with it."""

from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db import models

from feedback.access.models import Member
from feedback.client.wire.grants import GrantCondition
from feedback.db.fields import DocumentField, new_id
from feedback.db.statements import ID, TEXT, prepared
from feedback.domain.actors import Actor
from feedback.log.models import Project
from feedback.records.models import Event
from reviews.domain.grants import Terms
from reviews.models.policy import Queue
from reviews.models.requests import Request

_NOT_ENDED = models.Q(ended_at=None)


class Grant(models.Model):
    """A reviewer's approval, in advance, of calls like one that they approved."""

    class End(models.TextChoices):
        """Why a grant approves nothing more. `EXPIRED` is never stored, as the time says it."""

        EXPIRED = "expired", "its time was up"
        SPENT = "spent", "its calls were used up"
        REVOKED = "revoked", "it was revoked"
        LOST_ACCESS = "lost_access", "its giver could no longer decide in this project"
        NOT_ADMITTED = "not_admitted", "its giver was no longer a reviewer of the queue"
        NOT_ALLOWED = "not_allowed", "its queue no longer allowed such a grant"
        ERASED = "erased", "its request was erased"
        RESTORED = "restored", "the desk was restored from a backup that lacked some of its uses"

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    #: The log position of the entry that gave it.
    position = models.BigIntegerField()
    request = models.OneToOneField(Request, models.PROTECT)
    #: That request's event, which the grant's entries are about.
    event = models.ForeignKey(Event, models.PROTECT, related_name="+")
    giver = models.ForeignKey(Member, models.PROTECT, related_name="+")
    queue = models.ForeignKey(Queue, models.PROTECT, related_name="+", db_index=False)

    #: The actor that filed the request. The grant also holds for that agent's other keys.
    owner = models.CharField(max_length=64)
    graph_id = models.TextField(null=True)
    thread_id = models.TextField()
    tool = models.TextField()
    args = DocumentField()
    conditions = DocumentField(default=list)

    max_calls = models.PositiveIntegerField(null=True)
    used_calls = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    ended_by = models.CharField(max_length=64, null=True)
    end = models.CharField(max_length=16, choices=End, null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint("project", "position", name="grant_position"),
            models.CheckConstraint(
                condition=models.Q(max_calls=None)
                | models.Q(used_calls__lte=models.F("max_calls")),
                name="grant_not_overspent",
            ),
        )
        indexes = (
            models.Index(
                fields=("queue", "thread_id", "expires_at"),
                condition=_NOT_ENDED,
                name="grant_thread",
            ),
            models.Index(fields=("project", "expires_at"), condition=_NOT_ENDED, name="grant_live"),
        )

    def __str__(self) -> str:
        return self.tool

    @property
    def actor_id(self) -> str:
        return self.as_actor().id

    def as_actor(self) -> Actor:
        return Actor.grant(self.project_id, self.id)

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.tool, self.args, [*map(GrantCondition.from_reply, self.conditions)])

    @property
    def seconds(self) -> float:
        return (self.expires_at - self.created_at).total_seconds()

    @property
    def calls_left(self) -> int | None:
        return None if self.max_calls is None else self.max_calls - self.used_calls


def running_grants(project_id: UUID, now: datetime) -> models.QuerySet[Grant]:
    """The grants that have neither ended nor expired."""
    running = Grant.objects.filter(_NOT_ENDED, project=project_id, expires_at__gt=now)
    return running.select_related("giver", "queue").order_by("position")


@prepared(ID, TEXT, models.DateTimeField())
def grants_on_thread(queue_id: UUID, thread_id: str, now: datetime) -> models.QuerySet[Grant]:
    running = Grant.objects.filter(_NOT_ENDED, expires_at__gt=now)
    return running.filter(queue=queue_id, thread_id=thread_id).order_by("expires_at")
