"""Digests: under a flood, one message that leads to the inbox takes the place of many cards."""

from datetime import timedelta
from uuid import UUID

from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.log import outbox
from feedback.log.models import Job
from feedback.log.writing import Log, writing
from notifications.slack import sending
from notifications.slack.display.notes import digest_alert, digest_of
from notifications.slack.models import Digest
from reviews.models import Request

DIGEST_JOB = "slack.digest"

#: A flood that lasts longer gets a new digest, as the old one has scrolled away.
_TAKES_REQUESTS_FOR = timedelta(minutes=10)
_BETWEEN_UPDATES = timedelta(seconds=2)


def open_in(log: Log, place: str) -> Digest:
    """The digest that a place's next request joins. Each project has its own."""
    ours = Digest.objects.filter(project=log.actor.project_id, place=place)
    fresh = ours.filter(placed_at__gt=log.now - _TAKES_REQUESTS_FOR, is_gone=False).first()
    return fresh or ours.create(project_id=log.actor.project_id, place=place, placed_at=log.now)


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


def refresh(job: Job) -> None:
    with writing(Actor.system(job.project_id)):
        Digest.objects.filter(pk=job.about).update(is_due=False)
    digest = Digest.objects.select_related("project").get(pk=job.about)
    folded = Request.objects.filter(pk__in=digest.cards.values("request"))
    waiting = folded.filter(state=RequestState.PENDING)
    if digest.ts or waiting.exists():
        sending.show(digest, digest_of(digest.project, folded.count(), waiting))
    if "entry_type" in job.payload and waiting.exists():
        sending.reply_in_thread(digest, digest_alert(job.payload["entry_type"]))


def _queue(log: Log, digest_id: UUID, **payload: str) -> None:
    outbox.enqueue(
        log,
        DIGEST_JOB,
        about=digest_id,
        payload=payload,
        ordering_key=f"slack:{digest_id}",
        due_at=log.now + _BETWEEN_UPDATES,
    )
