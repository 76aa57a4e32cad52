from contextlib import suppress
from typing import Self

from django.db import models
from django.utils import timezone

from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project
from feedback.outbound.sealing import Unreadable, unseal


class EndpointQuerySet(models.QuerySet["Endpoint"]):
    def stored(self) -> Self:
        return self.filter(removed_at=None)

    def enabled(self) -> Self:
        return self.stored().filter(is_enabled=True)


class Endpoint(models.Model):
    """Where entries are posted. Its history is the jobs that are `about` it."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    #: The scheme, host and port of its address. The rest often holds a secret.
    origin = models.TextField()
    topics = DocumentField()
    is_enabled = models.BooleanField(default=True)
    #: The receiver answered 410, so the desk disabled the endpoint.
    is_gone = models.BooleanField(default=False)
    removed_at = models.DateTimeField(null=True)

    sealed_url = models.TextField(null=True)
    sealed_secret = models.TextField(null=True)
    #: The secret before the latest rotation, which signs too until the overlap ends.
    sealed_old_secret = models.TextField(null=True)
    overlap_ends_at = models.DateTimeField(null=True)

    objects = EndpointQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                "project", "name", condition=models.Q(removed_at=None), name="endpoint_name"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def sealed_for(self) -> str:
        return f"webhook {self.id}"

    @property
    def url(self) -> str | None:
        """The whole address, or None if it cannot be decrypted."""
        with suppress(Unreadable):
            return unseal(self.sealed_url or "", meant_for=self.sealed_for)
        return None

    @property
    def is_overlapping(self) -> bool:
        return self.overlap_ends_at is not None and self.overlap_ends_at > timezone.now()
