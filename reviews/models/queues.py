from typing import Self
from uuid import UUID

from django.db import models

from feedback.log.fields import DocumentField, new_id
from feedback.log.models import Project
from reviews.domain.policy import Policy


class QueueQuerySet(models.QuerySet["Queue"]):
    def of(self, project_id: UUID) -> Self:
        return self.filter(project=project_id, is_removed=False)


class Queue(models.Model):
    """Never deleted, so that closed requests keep the queue that they were decided in."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    policy = DocumentField()
    is_removed = models.BooleanField(default=False)

    objects = QueueQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                "project", "name", condition=models.Q(is_removed=False), name="queue_name"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> Policy:
        return Policy.from_reply(self.policy)
