from typing import Self

from django.conf import settings
from django.db import models
from django.utils import timezone

from feedback.db.fields import DocumentField, new_id
from feedback.domain.actors import Actor
from feedback.log.models import Project


class SourceQuerySet(models.QuerySet["Source"]):
    def stored(self) -> Self:
        return self.filter(removed_at=None)


class Source(models.Model):
    """A system that posts signals. Never deleted, so that the log's actors keep their names."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    #: Fields of a signal, for messages that leave them out.
    defaults = DocumentField(default=dict)
    removed_at = models.DateTimeField(null=True)

    sealed_secret = models.TextField(null=True)
    #: The secret before the latest rotation, which is accepted too until the overlap ends.
    sealed_old_secret = models.TextField(null=True)
    overlap_ends_at = models.DateTimeField(null=True)

    recorded_at = models.DateTimeField(null=True)
    refused_at = models.DateTimeField(null=True)
    refusal = models.TextField(null=True)

    objects = SourceQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                "project", "name", condition=models.Q(removed_at=None), name="source_name"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def url(self) -> str:
        return f"{settings.PUBLIC_URL}/api/v1/incoming/{self.id}"

    @property
    def is_overlapping(self) -> bool:
        return self.overlap_ends_at is not None and self.overlap_ends_at > timezone.now()

    @property
    def is_refusing(self) -> bool:
        """Whether the source has recorded nothing since its last refusal."""
        if self.refused_at is None:
            return False
        return self.recorded_at is None or self.recorded_at < self.refused_at

    def as_actor(self) -> Actor:
        return Actor.source(self.project_id, self.id, self.name)


class Receipt(models.Model):
    """Says that an idempotency key is spent. An erasure takes the key itself, and leaves this."""

    #: A digest of the project and the key.
    id = models.UUIDField(primary_key=True)
    signal_id = models.UUIDField()
