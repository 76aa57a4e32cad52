from django.db import models

from feedback.access.models import Member
from feedback.db.fields import new_id
from feedback.work.models import Job
from reviews.models import Request


class Frequency(models.TextChoices):
    AT_ONCE = "at_once", "At once"
    DIGEST = "digest", "As a digest"
    NEVER = "never", "Never"


class Preference(models.Model):
    """A person's own choice. Whoever has made none is written to at once."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True)
    frequency = models.CharField(max_length=16, choices=Frequency)


class Notice(models.Model):
    """One thing that one person is to be told, and the mail that tells it."""

    class Reason(models.TextChoices):
        """The type of the entry. Of several for one request, a mail gives the last listed."""

        FILED = "request.filed", "New"
        MOVED = "request.moved", "New in its queue"
        REVISED = "request.revised", "Changed since you voted"
        REMINDED = "request.reminded", "Still waiting"
        ASSIGNED = "request.assigned", "Assigned to you"
        ESCALATED = "request.escalated", "Escalated"

    id = models.UUIDField(primary_key=True, default=new_id)
    member = models.ForeignKey(Member, models.CASCADE, db_index=False)
    request = models.ForeignKey(Request, models.CASCADE, db_index=False)
    reason = models.CharField(max_length=32, choices=Reason)
    #: Of the entry.
    position = models.BigIntegerField()
    mail = models.ForeignKey(Job, models.CASCADE)

    class Meta:
        constraints = (models.UniqueConstraint("member", "position", name="one_notice_each"),)
