import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from feedback.contracts import NotYet
from feedback.provenance import erasure
from feedback.records.erasure.retention import apply_retention
from feedback.work.models import Job
from tests.provenance.samples import SampleRun, why
from tests.support.samples import event
from tests.support.stored import tables_holding

pytestmark = pytest.mark.lengthy

DAY = 86400


@pytest.fixture
def days_pass(monkeypatch):
    def pass_by(days):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days=days))

    return pass_by


def kept(project, *runs):
    return [run.read(project.agent).is_success for run in runs]


def closed(project, run):
    project.reviewer.decide(request := run.file(project.agent))
    return request


@pytest.mark.parametrize("by", ["feedback_id", "thread_id", "subject_id"])
def test_an_erasure_takes_the_threads_runs_and_messages(project, other_project, kim, by):
    agent, word = project.agent, uuid.uuid4().hex
    paused, apart = SampleRun(word), SampleRun("another").store(agent)
    resumed = SampleRun(word, continues=paused)
    for run in (paused, resumed):
        run.store(agent, run.record("evidence", summary=word))
    request = paused.file(agent, subject_id=word, messages=[{"role": "user", "text": word}])
    theirs = SampleRun("another").store(other_project.agent)
    assert (
        len(tables_holding(word) & {f"provenance_{t}" for t in ("run", "record", "conversation")})
        == 3
    )

    project.admin.ok("POST", "/erasures", {by: request[by] if by == "feedback_id" else word})

    assert tables_holding(word) == set()
    assert why(kim, request) == ""
    project.admin.ok("POST", "/erasures", {"thread_id": "another"})
    assert kept(project, apart) + kept(other_project, theirs) == [False, True]


def test_a_copy_that_comes_after_the_erasure_is_not_stored(project):
    run, word = SampleRun(), uuid.uuid4().hex
    project.admin.ok("POST", "/erasures", {"feedback_id": run.file(project.agent)["feedback_id"]})
    run.store(project.agent, run.record("evidence", summary=word))
    assert tables_holding(word) == set()


def test_age_takes_a_requests_runs_but_not_what_is_newer_or_needed(project, days_pass):
    agent = project.agent
    project.admin.ok("PUT", "/retention", {"erase_after": 30 * DAY})
    old, shared, cited = (SampleRun(thread).store(agent) for thread in "abc")
    asks_on = SampleRun("b", continues=shared).store(agent)
    for run in (old, shared, cited):
        closed(project, run)
    resumed = SampleRun("a", continues=old).store(agent)
    asks_on.file(agent)
    agent.ok("POST", "/feedback", event(provenance={"run_id": cited.id}))
    days_pass(20)
    newer = SampleRun("a").store(agent)
    days_pass(11)

    assert apply_retention(project.id) == 3

    assert kept(project, old, resumed) == [False, False]
    assert kept(project, newer, shared, asks_on, cited) == [True] * 4


def test_old_runs_that_never_paused_go_too(project, days_pass):
    project.admin.ok("PUT", "/retention", {"erase_after": 30 * DAY})
    idle, waiting = (SampleRun(thread).store(project.agent) for thread in "ab")
    waiting.file(project.agent)
    days_pass(31)
    young = SampleRun("c").store(project.agent)

    with pytest.raises(NotYet):
        erasure.enforce_retention(Job.objects.get(project=project.id, kind=erasure.RETENTION_JOB))

    assert kept(project, idle, waiting, young) == [False, True, True]
