"""Private replies to someone who clicked."""

from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import sending
from notifications.slack.display.notes import note
from reviews.models import Request

REPLY_JOB = "slack.reply"


def queue(request: Request, channel: str, user: str, text: str, url: str | None = None) -> None:
    payload = {"channel": channel, "user": user, "text": text, "url": url}
    with writing(Actor.system(request.project_id)) as log:
        outbox.enqueue(log, REPLY_JOB, about=request.event_id, payload=payload)


def send(job: Job) -> bool:
    reply = job.payload
    sending.whisper(
        job.project_id, reply["channel"], reply["user"], note(reply["text"], reply["url"])
    )
    return True
