from django.db import models

from feedback.log.fields import DocumentField, new_id
from feedback.log.models import Project
from reviews.domain.policy import Policy


class Queue(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False)
    name = models.TextField()
    policy = DocumentField()

    class Meta:
        constraints = (models.UniqueConstraint("project", "name", name="queue_name"),)

    def __str__(self) -> str:
        return self.name

    @property
    def rules(self) -> Policy:
        return Policy.from_reply(self.policy)
