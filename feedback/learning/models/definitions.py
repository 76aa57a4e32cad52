from typing import Self
from uuid import UUID

from django.db import models

from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project


class DefinitionQuerySet(models.QuerySet["Definition"]):
    def of(self, project_id: UUID) -> Self:
        return self.filter(project=project_id, is_removed=False)


class Definition(models.Model):
    """A piece of a project's policy on signals. Never deleted, so that no version is used twice."""

    class Kind(models.TextChoices):
        RULE = "signal_rule", "signal rule"
        ACTION = "signal_action", "custom action"
        ARTIFACT_TYPE = "artifact_type", "artifact type"
        SETTINGS = "learning_settings", "learning settings"

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=32, choices=Kind)
    name = models.TextField()
    version = models.PositiveIntegerField(default=0)
    body = DocumentField()
    is_removed = models.BooleanField(default=False)

    objects = DefinitionQuerySet.as_manager()

    class Meta:
        constraints = (models.UniqueConstraint("project", "kind", "name", name="definition_name"),)

    def __str__(self) -> str:
        return self.name
