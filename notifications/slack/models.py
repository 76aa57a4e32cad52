"""Where Slack's messages are. None of this is part of the record, so the log does not hold it."""

from django.db import models

from feedback.access.models import Member
from feedback.db.fields import DocumentField, new_id
from feedback.log.models import Project
from reviews.models import Request


class OwnApp(models.Model):
    """A project's own Slack app. The log says who entered it, and holds none of its secrets."""

    project = models.OneToOneField(Project, models.PROTECT, primary_key=True, related_name="+")
    sealed_secrets = models.TextField()
    #: For queues that name none.
    channel = models.TextField(default="")


class Posting(models.Model):
    """A message that the desk keeps up to date."""

    id = models.UUIDField(primary_key=True, default=new_id)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    #: The channel or person that it is for, as they were named. Empty for a stray copy.
    place = models.TextField()
    placed_at = models.DateTimeField()
    #: What Slack calls it, once it is posted.
    channel = models.TextField(default="")
    ts = models.TextField(default="")
    #: A digest of what it says.
    shown = models.CharField(max_length=64, default="")
    #: Someone deleted it, or Slack allows no more changes to it.
    is_gone = models.BooleanField(default=False)

    class Meta:
        abstract = True


class Digest(Posting):
    """One message that stands for a flood: of requests, or else of events from routes."""

    #: How many events it stands for. A digest of requests has none, and has cards.
    events = models.PositiveIntegerField(default=0)
    #: An update is queued, and has not begun.
    is_due = models.BooleanField(default=False)
    #: The types of entry that have been announced in its thread: each is said only once.
    alerts = DocumentField(default=list)

    class Meta:
        indexes = (models.Index(fields=("project", "place", "placed_at"), name="slack_digests"),)


class Card(Posting):
    """A request in one place: a message of its own, or a part of a digest."""

    request = models.ForeignKey(Request, models.PROTECT, related_name="+")
    digest = models.ForeignKey(Digest, models.PROTECT, null=True, related_name="cards")

    class Meta:
        constraints = (
            models.UniqueConstraint(
                fields=("request", "place"), condition=~models.Q(place=""), name="one_card_a_place"
            ),
        )
        indexes = (
            models.Index(fields=("project", "place", "placed_at"), name="slack_cards"),
            models.Index(fields=("ts",), name="slack_card_ts"),
        )


class Note(models.Model):
    """An event that a route has lately sent to a place: by itself, or as a part of a digest."""

    #: Of the send, so that one which is tried again counts once.
    id = models.UUIDField(primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    place = models.TextField()
    placed_at = models.DateTimeField()
    is_gathered = models.BooleanField()

    class Meta:
        indexes = (models.Index(fields=("project", "place", "placed_at"), name="slack_notes"),)


class Pace(models.Model):
    """How far ahead a place has used up its posts. Slack counts all projects' posts together."""

    place = models.TextField(primary_key=True)
    spent_until = models.DateTimeField()


class LinkAttempt(models.Model):
    """A code that a signed-in member was given, and the Slack account that has typed it."""

    member = models.OneToOneField(Member, models.CASCADE, primary_key=True, related_name="+")
    code_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    slack_id = models.CharField(max_length=32, default="")
    slack_name = models.TextField(default="")
