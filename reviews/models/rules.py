from typing import Self
from uuid import UUID

from django.db import models

from feedback.client.documents import digest_of
from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project
from reviews.models.requests import Request


class RuleQuerySet(models.QuerySet["Rule"]):
    def of(self, project_id: UUID) -> Self:
        return self.filter(project=project_id, is_removed=False)


class Rule(models.Model):
    """A queue rule or an auto rule. Never deleted, so that the log's actors keep their names."""

    class Kind(models.TextChoices):
        QUEUE = "queue", "queue rule"
        AUTO = "auto", "auto rule"

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    kind = models.CharField(max_length=8, choices=Kind)
    name = models.TextField()
    definition = DocumentField()
    is_removed = models.BooleanField(default=False)

    objects = RuleQuerySet.as_manager()

    class Meta:
        constraints = (
            models.UniqueConstraint(
                "project", "kind", "name", condition=models.Q(is_removed=False), name="rule_name"
            ),
        )

    def __str__(self) -> str:
        return self.name

    @property
    def basis(self) -> str:
        """Identifies what the rule matches and says, so that old results do not vouch for it."""
        return digest_of([self.definition.get(n) for n in ("conditions", "queue", "decision")])


class Match(models.Model):
    """An auto rule that matched a request, and what came of it."""

    id = models.UUIDField(primary_key=True, default=new_id)
    request = models.ForeignKey(Request, models.PROTECT, related_name="matches")
    rule = models.ForeignKey(Rule, models.PROTECT, related_name="matches", db_index=False)
    basis = models.CharField(max_length=64)
    #: Counts the rule's matches from 1, for sampling.
    number = models.PositiveIntegerField()
    verdict = models.CharField(max_length=16)
    effect = models.CharField(max_length=16)

    class Meta:
        constraints = (models.UniqueConstraint("rule", "number", name="match_number"),)
