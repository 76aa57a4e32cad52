"""What happens to a request that waits: a reminder, an escalation, and at last its deadline."""

from datetime import datetime, timedelta

from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job
from reviews.actions.changes import record_columns
from reviews.actions.outcomes import expire_request
from reviews.domain.policy import Policy
from reviews.models import Queue, Request

REMINDER_JOB = "request.reminder"
ESCALATION_JOB = "request.escalation"
DEADLINE_JOB = "request.deadline"

_JOBS = {"remind_at": REMINDER_JOB, "escalate_at": ESCALATION_JOB, "expires_at": DEADLINE_JOB}

type Timers = dict[str, datetime | None]


def after(now: datetime, seconds: float | None) -> datetime | None:
    return None if seconds is None else now + timedelta(seconds=seconds)


def timers_for(policy: Policy, *, now: datetime, deadline: datetime | None) -> Timers:
    """The timers of a request that enters a queue. Its deadline can only come closer."""
    deadlines = (deadline, after(now, policy.expires_in))
    return {
        "remind_at": after(now, policy.remind_after),
        "escalate_at": after(now, policy.escalate_after),
        "expires_at": min(filter(None, deadlines), default=None),
    }


def changed_by(queue: Queue, request: Request, *, was: Policy, now: datetime) -> Timers:
    """The timers that a queue's new policy changes: an earlier deadline, or a later escalation.

    A new deadline runs from now, so that saving a queue does not expire its backlog at once.
    """
    policy = queue.rules
    due: Timers = {}
    deadline = after(now, policy.expires_in) if policy.expires_in != was.expires_in else None
    if deadline and not request.is_overdue(deadline):
        due["expires_at"] = deadline
    if (
        request.escalate_at
        and request.queue == queue
        and policy.escalate_after != was.escalate_after
    ):
        later = after(_entered_queue_at(request), policy.escalate_after)
        if later is None or later > request.escalate_at:
            due["escalate_at"] = later
    return due


def _entered_queue_at(request: Request) -> datetime:
    moves = Entry.objects.filter(about=request.event_id, type="request.moved")
    return max(moves.values_list("occurred_at", flat=True), default=request.created_at)


def start(log: Log, request: Request, timers: Timers) -> None:
    """Queue a job for each timer that is set."""
    for column, due_at in timers.items():
        if due_at is not None:
            payload = {"due_at": due_at.isoformat()}
            outbox.enqueue(
                log, _JOBS[column], about=request.event_id, payload=payload, due_at=due_at
            )


def remind(job: Job) -> None:
    with writing(Actor.system(job.project_id)) as log:
        request = Request.objects.get(event=job.about)
        if _still_applies(job, request.remind_at, request, log.now):
            record_columns(log, "request.reminded", request, remind_at=None)


def escalate(job: Job) -> None:
    with writing(Actor.system(job.project_id)) as log:
        request = Request.objects.get(event=job.about)
        if _still_applies(job, request.escalate_at, request, log.now):
            record_columns(log, "request.escalated", request, escalate_at=None, is_escalated=True)


def expire(job: Job) -> None:
    expire_request(job.about, project_id=job.project_id)


def _still_applies(job: Job, due_at: datetime | None, request: Request, now: datetime) -> bool:
    """A job may run twice, after its request has changed queues, or late after an outage."""
    is_current = due_at is not None and due_at.isoformat() == job.payload["due_at"]
    return is_current and request.is_pending and not request.is_overdue(now)
