"""Digests: under a flood, one message that leads to the console takes the place of many."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet

from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import sending
from notifications.slack.display.notes import digest_alert, digest_of, digest_of_events
from notifications.slack.models import Card, Digest, Note
from reviews.models import Request

DIGEST_JOB = "slack.digest"

MINUTE = timedelta(minutes=1)

#: A flood that lasts longer gets a new digest, as the old one has scrolled away.
_OPEN_FOR = timedelta(minutes=10)
_BETWEEN_UPDATES = timedelta(seconds=2)


def is_flooded(log: Log, place: str, postings: QuerySet[Card] | QuerySet[Note]) -> bool:
    """Cards and notes are counted apart, so that feedback never costs a request its card."""
    limit = settings.SLACK_CARDS_PER_MINUTE
    ours = postings.filter(project=log.actor.project_id, place=place)
    return ours.filter(placed_at__gt=log.now - MINUTE)[:limit].count() == limit


def open_in(log: Log, place: str, *, for_events: bool = False) -> Digest:
    """The digest that a place's next request or event joins. Each project has its own."""
    ours = Digest.objects.filter(project=log.actor.project_id, place=place)
    alike = ours.exclude(events=0) if for_events else ours.filter(events=0)
    fresh = alike.filter(placed_at__gt=log.now - _OPEN_FOR, is_gone=False).first()
    return fresh or ours.create(project_id=log.actor.project_id, place=place, placed_at=log.now)


def gathers_event(project_id: UUID, place: str, send_id: UUID) -> bool:
    """Count an event in its place's digest if that is flooded. If not, the caller posts it."""
    with writing(Actor.system(project_id)) as log:
        ours = Note.objects.filter(project=project_id, place=place)
        ours.filter(placed_at__lt=log.now - _OPEN_FOR).delete()
        note = Note.objects.filter(pk=send_id).first()
        # Those that an outage kept back are placed again, or they would arrive as a flood.
        if note is None or not (note.is_gathered or note.placed_at > log.now - MINUTE):
            note = Note(id=send_id, project_id=project_id, place=place, placed_at=log.now)
            note.is_gathered = is_flooded(log, place, ours)
            note.save()
            if note.is_gathered:
                digest = open_in(log, place, for_events=True)
                Digest.objects.filter(pk=digest.pk).update(events=F("events") + 1)
                queue_update(log, digest.id)
    return note.is_gathered


def queue_update(log: Log, digest_id: UUID) -> None:
    """One update serves all the changes that come before it starts."""
    if Digest.objects.filter(pk=digest_id, is_due=False).update(is_due=True):
        _queue(log, digest_id)


def queue_alert(log: Log, digest_id: UUID, entry_type: str) -> None:
    digest = Digest.objects.get(pk=digest_id)
    if entry_type not in digest.alerts:
        digest.alerts.append(entry_type)
        digest.save(update_fields=("alerts",))
        _queue(log, digest_id, entry_type=entry_type)


def refresh(job: Job) -> bool:
    with writing(Actor.system(job.project_id)):
        Digest.objects.filter(pk=job.about).update(is_due=False)
    digest = Digest.objects.select_related("project").get(pk=job.about)
    if digest.events:
        return sending.show(digest, digest_of_events(digest.project, digest.events))
    folded = Request.objects.filter(pk__in=digest.cards.values("request"))
    waiting = folded.filter(state=RequestState.PENDING)
    if not digest.ts and not waiting.exists():
        return False
    has_sent = sending.show(digest, digest_of(digest.project, folded.count(), waiting))
    if "entry_type" in job.payload and waiting.exists():
        return sending.reply_in_thread(digest, digest_alert(job.payload["entry_type"]))
    return has_sent


def _queue(log: Log, digest_id: UUID, **payload: str) -> None:
    outbox.enqueue(
        log,
        DIGEST_JOB,
        about=digest_id,
        payload=payload,
        ordering_key=f"slack:{digest_id}",
        due_at=log.now + _BETWEEN_UPDATES,
    )
