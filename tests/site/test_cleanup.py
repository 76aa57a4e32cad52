from datetime import timedelta
from itertools import product
from uuid import UUID, uuid4

from django.contrib.sessions.models import Session
from django.utils import timezone

from feedback.access.models import OneTimeLink
from feedback.db.fields import first_id_at
from feedback.site.celery import app
from feedback.work import outbox, pruning
from feedback.work.models import Job


def clean_up():
    """By the name that the scheduler sends."""
    app.loader.import_default_modules()
    app.tasks[app.conf.beat_schedule["clean up"]["task"]].run()


def test_old_rows_of_every_kind_go_unless_they_failed_or_are_owed(project, monkeypatch):
    monkeypatch.setattr(pruning, "ROWS_AT_A_TIME", 20)
    now = timezone.now()
    then = now - pruning.KEPT_FOR - timedelta(days=1)
    rows = list(product(outbox.job_kinds, Job.State.values, (then, now)))
    Job.objects.bulk_create(
        Job(
            id=UUID(int=first_id_at(then).int + number),
            project=project.row,
            about=project.id,
            position=1,
            kind=kind,
            state=state,
            finished_at=finished_at,
            due_at=now + timedelta(days=1),
        )
        for number, (kind, state, finished_at) in enumerate(rows)
    )

    clean_up()

    jobs = Job.objects.filter(project=project.id)
    kept = list(jobs.order_by("id").values_list("kind", "state", "finished_at"))
    jobs.delete()
    assert kept == [row for row in rows if row[1] in {"pending", "failed"} or row[2] == now]


def test_sessions_and_links_go_once_they_have_expired(db):
    ends = {uuid4().hex: timezone.now() + timedelta(minutes=minutes) for minutes in (-1, 1)}
    for key, moment in ends.items():
        Session.objects.create(pk=key, expire_date=moment)
        OneTimeLink.objects.create(pk=key, purpose="sign-in", expires_at=moment)

    clean_up()

    for model in (Session, OneTimeLink):
        assert [row.pk for row in model.objects.filter(pk__in=ends)] == list(ends)[1:]
