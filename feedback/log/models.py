from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from feedback.client.errors import LeaseLost
from feedback.db.fields import DocumentField, in_seconds, made_at, new_id

DEFAULT_PROJECT = "default"


class Project(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    slug = models.SlugField(max_length=63, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.slug


class Head(models.Model):
    """The end of a project's chain, and the row that its one writer locks."""

    project = models.OneToOneField(Project, models.PROTECT, primary_key=True)
    position = models.BigIntegerField(default=0)
    hash = models.CharField(max_length=64, default="")


class Entry(models.Model):
    """The permanent part of one change. Triggers refuse to update or delete it."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    position = models.BigIntegerField()
    type = models.CharField(max_length=64)
    version = models.PositiveSmallIntegerField()
    occurred_at = models.DateTimeField()
    actor = models.CharField(max_length=64)
    via = models.CharField(max_length=16)
    #: What the change belongs to: an event (with its request), a member, a key or a queue.
    about = models.UUIDField()
    #: JSON holding only the desk's own ids, statuses and times.
    facts = models.TextField()
    content_digest = models.CharField(max_length=64)
    hash = models.CharField(max_length=64)

    class Meta:
        constraints = (models.UniqueConstraint("project", "position", name="entry_position"),)
        indexes = (models.Index(fields=("about", "position"), name="entry_about"),)
        verbose_name_plural = "entries"


class Content(models.Model):
    """All that users gave to an entry, apart from it so that it can be erased."""

    entry = models.OneToOneField(Entry, models.PROTECT, primary_key=True)
    salt = models.CharField(max_length=32)
    body = models.TextField()


class LeaseQuerySet[L: "Leased"](models.QuerySet[L]):
    def unleased(self) -> Self:
        return self.filter(models.Q(lease_ends_at=None) | models.Q(lease_ends_at__lte=Now()))

    def under(self, token: int) -> Self:
        """Rows whose lease is this one and still runs. Every write under a lease starts here."""
        return self.filter(lease_token=token, lease_ends_at__gt=Now())

    def grant(self, **changes: object) -> bool:
        token = models.F("lease_token") + 1
        ends = in_seconds(settings.LEASE_SECONDS)
        return bool(self.update(lease_token=token, lease_ends_at=ends, **changes))

    def renew(self, token: int) -> None:
        self._write_under(token, lease_ends_at=in_seconds(settings.LEASE_SECONDS))

    def release(self, token: int, **changes: object) -> None:
        self._write_under(token, lease_ends_at=None, **changes)

    def _write_under(self, token: int, **changes: object) -> None:
        if not self.under(token).update(**changes):
            raise LeaseLost("The lease has lapsed, so this process can change nothing more.")


class Leased(models.Model):
    """A row that one process at a time works on. Each grant has a higher token."""

    lease_token = models.BigIntegerField(default=0)
    #: None once released; in the past, its holder died or froze.
    lease_ends_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Job(Leased):
    """An outbox row: work that a commit promised, done at least once under this id."""

    class State(models.TextChoices):
        PENDING = "pending"
        DONE = "done"
        FAILED = "failed"
        #: Failed, and given up by a person.
        DISMISSED = "dismissed"

    HAS_ERROR = ~models.Q(last_error="")

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=64)
    about = models.UUIDField(db_index=True)
    payload = DocumentField(default=dict)
    #: Jobs that share a key run one at a time, in the order of `position` and then `id`.
    ordering_key = models.TextField(null=True)
    position = models.BigIntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    due_at = models.DateTimeField()
    tries = models.PositiveIntegerField(default=0)
    last_error = models.TextField(default="")
    finished_at = models.DateTimeField(null=True)
    #: A send can be done without having gone, if it is no longer news. None where nobody saw which.
    has_sent = models.BooleanField(null=True)

    objects = LeaseQuerySet["Job"].as_manager()

    class Meta:
        indexes = (
            models.Index(fields=("due_at",), condition=models.Q(state="pending"), name="job_due"),
            models.Index(
                fields=("ordering_key", "position"),
                condition=models.Q(state="pending"),
                name="job_order",
            ),
            models.Index(
                fields=("ordering_key", "lease_ends_at"),
                condition=models.Q(lease_ends_at__isnull=False),
                name="job_running",
            ),
            models.Index(
                fields=("project", "id"), condition=~models.Q(last_error=""), name="job_error"
            ),
        )

    @property
    def queued_at(self) -> datetime:
        return made_at(self.id)


class PresenceQuerySet[P: "Presence"](models.QuerySet[P]):
    def alive(self) -> Self:
        return self.filter(seen_at__gt=Now() - timedelta(seconds=3 * Presence.HEARTBEAT_SECONDS))

    def long_gone(self) -> Self:
        return self.filter(seen_at__lt=Now() - timedelta(days=1))


class Presence(models.Model):
    """A process that says every few seconds that it is still there."""

    HEARTBEAT_SECONDS = 5

    name = models.TextField()
    seen_at = models.DateTimeField()

    class Meta:
        abstract = True


class Worker(Presence):
    """A Celery worker. Wake-ups are sent only while one is there to take them."""

    objects = PresenceQuerySet["Worker"].as_manager()

    class Meta:
        constraints = (models.UniqueConstraint("name", name="worker_name"),)
