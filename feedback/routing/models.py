from django.db import models

from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project


class Route(models.Model):
    """Which new events go to which handlers."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    #: A `RouteDraft`, in its JSON form.
    definition = DocumentField()
    removed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("project", "name"), condition=models.Q(removed_at=None), name="route_name"
            ),
        )

    def __str__(self) -> str:
        return self.name
