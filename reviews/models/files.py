from uuid import UUID, uuid5

from django.db import models

from feedback.log.models import Project
from reviews.models.requests import Request


class File(models.Model):
    """The content of attachments, kept once however many of a project's requests have it.

    It is not in the log, which vouches for it by the hash in each request's `attachments`.
    """

    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT)
    sha256 = models.CharField(max_length=64)
    requests = models.ManyToManyField(Request, related_name="files")
    # Last, so that SQLite reaches the other columns without reading through it.
    content = models.BinaryField()

    @staticmethod
    def id_for(project_id: UUID, sha256: str) -> UUID:
        return uuid5(project_id, sha256)
