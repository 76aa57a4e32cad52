"""What an erasure does in Slack. A card is redrawn from the record, so it is blanked with it."""

from collections.abc import Sequence

from django.db.models import Q

from feedback.access.actions.erasure import ErasedPerson
from feedback.access.models import Member
from feedback.domain.actors import Actor
from feedback.log.erasure import PARTLY_ERASED
from feedback.log.models import Entry
from feedback.log.writing import Log, writing
from feedback.records.erasure.hooks import ErasureStep
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import cards
from notifications.slack.models import Card, Digest, LinkAttempt, Note, Pace
from notifications.slack.replies import REPLY_JOB
from reviews.models import Decision, Request

UNNAME_JOB = "slack.unname"


def drop_replies(log: Log, erasing: ErasureStep) -> None:
    """Unlike other rows, these hold their text."""
    Job.objects.filter(kind=REPLY_JOB, about__in=erasing.events).delete()


def forget_account(actor: Actor, person: ErasedPerson) -> None:
    """Their direct messages are still kept up, as stray copies are."""
    with writing(actor):
        LinkAttempt.objects.filter(member=person.member_id).delete()
        if slack_id := person.chat_ids.get("slack"):
            for postings in (Card.objects, Digest.objects, Note.objects):
                postings.filter(project=actor.project_id, place=slack_id).update(place="")
            Pace.objects.filter(place=slack_id).delete()


def notice_erased_members(log: Log, entries: Sequence[Entry]) -> None:
    if abouts := [entry.about for entry in entries if entry.type == PARTLY_ERASED]:
        for member_id in Member.objects.filter(pk__in=abouts).values_list("pk", flat=True):
            outbox.enqueue(log, UNNAME_JOB, about=member_id)


def unname(job: Job) -> bool:
    """Redraw each card that may name a member who has been erased."""
    them = f"member:{job.about}"
    named = Q(closed_by=them) | Q(claimed_by=them) | Q(assigned_to=them)
    named |= Q(pk__in=Decision.objects.filter(actor=them).values("request"))
    shown = Card.objects.filter(project=job.project_id).values("request")
    for request in Request.objects.filter(named, pk__in=shown).only("event", "priority"):
        with writing(Actor.system(job.project_id)) as log:
            cards.queue(log, cards.CARD_JOB, request)
    return False
