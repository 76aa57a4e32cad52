from uuid import UUID

from django.db import models

from feedback.db.fields import DocumentField, new_id
from feedback.db.statements import ID, prepared
from reviews.models.requests import Request


class DraftDecision(models.Model):
    """What one person has put into one page's form, and has not sent. It is in no log."""

    id = models.UUIDField(primary_key=True, default=new_id)
    actor = models.CharField(max_length=64)
    #: A request's id or, in bulk, a digest of the ids that were selected.
    page = models.CharField(max_length=64)
    #: Those that it may quote. It goes when the last of them closes, or any is erased.
    requests = models.ManyToManyField(Request, related_name="drafts")
    #: The form as it was posted, a list of texts for each name. It quotes the revisions' digests.
    fields = DocumentField()

    class Meta:
        constraints = (models.UniqueConstraint("actor", "page", name="one_draft_per_page"),)


@prepared(ID)
def drafts_on(request_id: UUID) -> models.QuerySet[DraftDecision]:
    return DraftDecision.objects.filter(requests=request_id)
