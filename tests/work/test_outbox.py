import threading
from datetime import timedelta
from functools import partial
from uuid import uuid4

import pytest
from django.db import connection
from django.utils import timezone

from feedback.client.errors import Forbidden, LeaseLost
from feedback.contracts import GiveUp, NotYet, TryLater
from feedback.db.fields import in_seconds
from feedback.domain.actors import Via
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.dispatcher import work_through
from feedback.work.models import Job
from feedback.work.outbox import MOST_TRIES
from tests.support.races import race
from tests.support.waits import eventually


@pytest.fixture
def enqueue(project, monkeypatch):
    """Queues a job that calls a function, and returns its row as a query."""

    def enqueue(*performs, **options):
        rows = []
        with writing(project.operator) as log:
            for perform in performs:
                kind = f"test.{uuid4()}"
                monkeypatch.setitem(outbox.job_kinds, kind, perform)
                job = outbox.enqueue(log, kind, about=project.id, **options)
                rows.append(Job.objects.filter(pk=job.pk))
        return rows if len(rows) > 1 else rows[0]

    yield enqueue
    Job.objects.filter(project=project.id).delete()


def run(row):
    outbox.run(row.get().id)
    return row.get()


def succeed(job):
    pass


def fail(job):
    raise ConnectionError("no route with password=hunter2-x")


def test_a_job_runs_once_however_many_workers_are_woken(enqueue):
    ran = []
    row = enqueue(ran.append, payload={"z": 1, "a": "\0"})
    race([partial(run, row)] * 8)
    assert [(job.id, job.payload) for job in ran] == [(row.get().id, {"z": 1, "a": "\0"})]
    assert run(row).state == "done"


def test_a_job_is_not_promised_by_a_write_that_fails(project):
    def fail_midway():
        with writing(project.operator) as log:
            outbox.enqueue(log, "test", about=project.id)
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail_midway()
    assert not Job.objects.filter(project=project.id).exists()


def test_a_job_does_not_run_before_it_is_due(enqueue):
    row = enqueue(fail, due_at=timezone.now() + timedelta(hours=1))
    assert run(row).tries == 0


def test_a_leased_job_is_left_alone_until_its_lease_lapses(enqueue):
    ran = []
    row = enqueue(ran.append)
    row.grant()
    assert run(row).state == "pending"
    row.update(lease_ends_at=in_seconds(-1))
    assert run(row).state == "done"
    assert [job.lease_token for job in ran] == [2]


def test_a_lapsed_or_overtaken_token_can_change_nothing(enqueue):
    row = enqueue(fail)
    row.grant()
    row.update(lease_ends_at=in_seconds(-1))
    for _ in ("lapsed", "overtaken"):
        with pytest.raises(LeaseLost):
            row.renew(1)
        with pytest.raises(LeaseLost):
            row.release(1, state="done")
        row.unleased().grant()
    assert (row.get().state, row.get().lease_token) == ("pending", 2)


def test_a_worker_that_lost_its_lease_does_not_finish_the_job(enqueue):
    row = enqueue(lambda job: Job.objects.filter(pk=job.pk).grant())
    assert run(row).state == "pending"


def test_a_lease_is_renewed_while_its_job_runs(enqueue, settings):
    settings.LEASE_SECONDS = 1.5

    def wait_for_renewal(job):
        eventually(lambda: Job.objects.get(pk=job.pk).lease_ends_at > job.lease_ends_at)

    assert run(enqueue(wait_for_renewal)).last_error == ""


def test_a_failure_is_tried_again_later_and_its_cause_is_redacted(enqueue):
    row = enqueue(fail)
    row.update(tries=9)
    job = run(row)
    assert (job.state, job.lease_ends_at) == ("pending", None)
    assert job.last_error == "ConnectionError: no route with password=[masked]"
    assert job.due_at > timezone.now() + timedelta(seconds=100)
    assert run(row).tries == 10


def test_a_failure_is_recorded_even_if_its_cause_cannot_be_redacted(enqueue, settings):
    settings.REDACTION_POLICY = "tests.support.policies.raises"
    job = run(enqueue(fail))
    assert (job.last_error, job.lease_ends_at) == ("ConnectionError", None)


def test_a_job_that_keeps_failing_is_given_up(enqueue):
    row = enqueue(fail)
    states = []
    for _ in range(MOST_TRIES):
        row.update(due_at=in_seconds(-1))
        states.append(run(row).state)
    assert states == ["pending"] * (MOST_TRIES - 1) + ["failed"]


def test_a_job_that_kills_its_worker_every_time_is_given_up(enqueue):
    ran = []
    row = enqueue(ran.append)
    row.update(tries=MOST_TRIES, lease_ends_at=in_seconds(-1))
    assert (run(row).state, ran) == ("failed", [])


def test_jobs_that_share_a_key_run_in_order(enqueue):
    ran = []
    rows = enqueue(*[ran.append] * 5, ordering_key="card")
    for _ in rows:
        for row in reversed(rows):
            run(row)
    assert [job.id for job in ran] == [row.get().id for row in rows]


def test_a_failing_job_holds_up_its_own_line_until_it_is_given_up(enqueue):
    first, second = enqueue(fail, succeed, ordering_key="card")
    run(first)
    assert run(second).state == "pending"
    assert run(enqueue(succeed, ordering_key="another")).state == "done"
    assert run(enqueue(succeed)).state == "done"
    first.update(tries=MOST_TRIES - 1, due_at=in_seconds(-1))
    run(first)
    assert run(second).state == "done"


def raising(error):
    def perform(job):
        raise error

    return perform


def test_a_job_that_gives_up_fails_at_once_and_an_admin_can_retry_it(project, enqueue):
    row = enqueue(raising(GiveUp("The token is revoked. Enter a new one.")))

    job = run(row)

    assert (job.state, job.last_error) == ("failed", "The token is revoked. Enter a new one.")
    with pytest.raises(Forbidden):
        outbox.retry(job.id, actor=project.member("reviewer").as_actor(Via.CONSOLE))
    outbox.retry(job.id, actor=project.operator)
    assert outbox.ready().filter(pk=job.id, tries=0).exists()


def test_retry_after_is_honoured(enqueue):
    job = run(enqueue(raising(TryLater("Rate limited.", seconds=900))))

    assert (job.state, job.tries) == ("pending", 1)
    assert job.due_at > timezone.now() + timedelta(seconds=600)


def test_a_job_that_paces_itself_uses_up_no_try(enqueue):
    job = run(enqueue(raising(NotYet(900))))

    assert (job.state, job.tries, job.last_error) == ("pending", 0, "")
    assert not outbox.ready().filter(pk=job.id).exists()


def test_a_lane_whose_jobs_hang_takes_only_its_own_threads(enqueue):
    hanging, may_end = [], threading.Event()

    def hang(job):
        hanging.append(job)
        may_end.wait(60)

    def work():
        work_through(outbox.JOBS, "test")
        connection.close()

    rows = enqueue(*[hang] * 5)
    workers = [threading.Thread(target=work) for _ in range(outbox.THREADS_PER_LANE)]
    for worker in workers:
        worker.start()
    eventually(lambda: len(hanging) == len(workers))

    work_through(outbox.JOBS, "test")

    assert len(hanging) == len(workers)
    may_end.set()
    for worker in workers:
        worker.join()
    assert [row.get().state for row in rows] == ["done"] * 5


def test_a_retried_job_waits_for_a_later_one_that_has_started(project, enqueue):
    failed, later = enqueue(raising(GiveUp("No.")), print, ordering_key="card")
    run(failed)
    later.grant()

    outbox.retry(failed.get().id, actor=project.operator)

    assert not outbox.ready().filter(project=project.id).exists()
    later.release(later.get().lease_token, state="done")
    assert list(outbox.ready().filter(project=project.id)) == [failed.get()]
