"""Publishing entries to each bus. One job stands for the entries of one transaction."""

from collections.abc import Iterator, Sequence
from functools import partial

from django.conf import settings
from django.db.models.functions import Now

from feedback.client.wire.entries import LogEntry
from feedback.contracts import Bus, TryLater
from feedback.db.transactions import atomic_write
from feedback.extensions import loading, time_limits
from feedback.log import publishing
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.log.writing import Log
from feedback.records.erasure import hooks
from feedback.records.models import Event
from feedback.work import outbox
from feedback.work.models import Job

LANE = "bus-"

#: A job takes this many rows at once, since finishing each alone costs more than publishing it.
_ROWS_AT_A_TIME = 100
_ERASED_ERROR = "The bus failed. Its error was erased, since it might have quoted erased feedback."


def register() -> None:
    for name, path in settings.BUSES.items():
        loading.check_call("BUSES", path, _bus(name).publish, "project", "entry")
        outbox.add_job_kind(_kind(name), partial(publish, name))


def notice(log: Log, entries: Sequence[Entry]) -> None:
    if not settings.BUSES:
        return
    if wanted := [entry for entry in outbox.news(entries) if _is_wanted(entry)]:
        for name in settings.BUSES:
            span = {"first": wanted[0].position, "last": wanted[-1].position}
            about = log.actor.project_id
            outbox.enqueue(log, _kind(name), about=about, payload=span, ordering_key=LANE + name)


def publish(name: str, job: Job) -> None:
    """Rows that failed for good go first, so that even a long outage loses and reorders nothing."""
    project, done = job.project.slug, []
    try:
        for row in _rows_for(job):
            if not Job.objects.filter(pk=job.pk).under(job.lease_token).exists():
                raise TryLater("Its worker lost its lease.")
            _send(name, project, row)
            done.append(row.id)
    except Exception:
        if job.id not in done:  # Otherwise the row that failed will get a try of its own.
            raise
    finally:
        with atomic_write():
            others = Job.objects.filter(pk__in=done).exclude(pk=job.pk)
            others.update(state=Job.State.DONE, finished_at=Now())


def _rows_for(job: Job) -> list[Job]:
    in_order = Job.objects.filter(project=job.project_id, ordering_key=job.ordering_key)
    failed = in_order.filter(Job.HAS_ERROR, state=Job.State.FAILED)
    waiting = in_order.filter(state=Job.State.PENDING).exclude(pk=job.pk).order_by("position")
    rows = [job, *waiting[:_ROWS_AT_A_TIME]]
    last = max(row.position for row in rows)
    return sorted([*failed.filter(position__lt=last), *rows], key=lambda row: row.position)


def erase_errors(log: Log, step: hooks.ErasureStep) -> None:
    """A bus's error may quote the entries of its own row, and of any before it."""
    firsts = Event.objects.filter(pk__in=step.events).values_list("position", flat=True)
    if first := min(firsts, default=None):
        rows = Job.objects.filter(
            Job.HAS_ERROR, project=log.actor.project_id, kind__startswith=LANE
        )
        rows.filter(position__gte=first).update(last_error=_ERASED_ERROR)


def _send(name: str, project: str, row: Job) -> None:
    bus, owner, entries = _bus(name), LANE + name, list(_entries_of(row))

    def call() -> None:
        for entry in entries:
            time_limits.awaited(owner, bus.publish(project, entry))

    # Keyed by project, so that nothing overtakes a call that still hangs.
    time_limits.call(owner, project, call)


def _entries_of(row: Job) -> Iterator[LogEntry]:
    span = row.payload["first"], row.payload["last"]
    entries = Entry.objects.filter(project=row.project_id, position__range=span)
    for entry in outbox.news([*entries.select_related("content").order_by("position")]):
        if _is_wanted(entry):
            yield publishing.as_wire(Change.of(entry))


def _is_wanted(entry: Entry) -> bool:
    if not publishing.is_open(entry.type):
        return False
    return ">" in settings.BUS_TOPICS or publishing.is_on(settings.BUS_TOPICS, Change.of(entry))


def _bus(name: str) -> Bus:
    bus: Bus = loading.load("BUSES", settings.BUSES[name], "publish")
    return bus


def _kind(name: str) -> str:
    return f"{LANE}{name}.publish"
