from datetime import timedelta

import pytest
from django.utils import timezone

from feedback.records.erasure.retention import RETENTION_JOB, apply_retention
from feedback.work import outbox
from feedback.work.models import Job
from feedback.work.outbox import MOST_TRIES
from tests.records.erasure.scenes import new_word, wordy_event, wordy_pause
from tests.support.problems import problem
from tests.support.samples import event
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor

DAY = 86400


@pytest.fixture
def days_pass(monkeypatch):
    def pass_by(days):
        now = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(days=days))

    return pass_by


def moved(project, *verbs, word="any"):
    path = f"/feedback/{wordy_event(project, word)['feedback_id']}"
    for verb in verbs:
        project.agent.ok("POST", f"{path}/{verb}")
    return lambda: project.agent.ok("GET", path)


def test_open_feedback_expires_by_age_and_requests_do_not(project, days_pass):
    project.admin.ok("PUT", "/retention", {"expire_after": 7 * DAY})
    old = [moved(project), moved(project, "acknowledge"), moved(project, "acknowledge", "handle")]
    request = project.agent.file()
    days_pass(6)
    young = moved(project)
    assert apply_retention(project.id) == 0
    days_pass(2)
    assert apply_retention(project.id) == 2
    statuses = [each()["status"] for each in (*old, young)]
    assert statuses == ["expired", "expired", "handled", "received"]
    assert project.agent.fetch(request)["state"] == "pending"


def test_closed_feedback_is_erased_counting_from_its_closing(project, days_pass):
    project.admin.ok("PUT", "/retention", {"erase_after": 30 * DAY})
    word = new_word()
    closed, still_open, closed_late = (
        moved(project, "reject", word=word),
        *(moved(project) for _ in "ab"),
    )
    days_pass(20)
    project.agent.ok("POST", f"/feedback/{closed_late()['feedback_id']}/cancel")
    days_pass(11)
    assert apply_retention(project.id) == 1
    assert [bool(e()["erased_at"]) for e in (closed, still_open, closed_late)] == [1, 0, 0]
    assert tables_holding(word) == set()
    assert apply_retention(project.id) == 0


def test_age_alone_loses_no_answer(project, days_pass):
    project.admin.ok("PUT", "/retention", {"erase_after": DAY})
    request = project.reviewer.decide(wordy_pause(project, "waiting"), "reject")
    days_pass(2)
    assert apply_retention(project.id) == 0
    assert project.agent.fetch(request) == request


def test_a_project_has_one_policy_and_one_job(project, other_project):
    for days in (1, 2):
        project.admin.ok("PUT", "/retention", {"erase_after": days * DAY})
    assert project.admin.ok("GET", "/retention") == {"expire_after": None, "erase_after": 2 * DAY}
    assert other_project.admin.ok("GET", "/retention")["erase_after"] is None
    assert Job.objects.filter(project=project.id, kind=RETENTION_JOB).count() == 1
    problem(project.agent.put("/retention", json={}), 403)
    problem(project.admin.put("/retention", json={"erase_after": 0}), 422)


def test_passing_failures_do_not_add_up_to_end_retention(project, settings):
    project.admin.ok("PUT", "/retention", {"expire_after": 1e-6})
    job = Job.objects.filter(project=project.id, kind=RETENTION_JOB)
    job.update(tries=MOST_TRIES - 2)
    for _ in range(2):
        feedback = moved(project)
        for policy, has_failed in ((f"{__name__}.broken_policy", True), ("", False)):
            settings.LIFECYCLE_POLICY = policy
            job.update(due_at=timezone.now() - timedelta(seconds=1))
            outbox.run(job.get().id)
            assert (job.get().state, bool(job.get().last_error)) == ("pending", has_failed)
        assert feedback()["status"] == "expired"


def broken_policy(feedback, status, actor):
    raise ConnectionError


def test_the_console_takes_days(project):
    admin = Visitor(project.member("admin", "admin"))
    assert "greater than 0" in admin.post("/settings/retention/", erase_after="0").text
    assert 'value="30"' in admin.post("/settings/retention/", erase_after="30").html
    assert project.admin.ok("GET", "/retention")["erase_after"] == 30 * DAY


def test_the_console_counts_what_a_shorter_period_would_take_and_asks(project, days_pass):
    for verbs in [(), ("cancel",), ("cancel",)]:
        moved(project, *verbs)
    days_pass(10)
    moved(project, "cancel")
    admin = Visitor(project.member("admin", "admin"))

    def save(**days):
        return admin.submit(admin.open("/settings/erasure/"), "Save", **days)

    asked = save(erase_after="7", expire_after="7")
    assert "1 open event would expire now. 2 closed events would be erased now." in asked.text
    assert project.admin.ok("GET", "/retention")["erase_after"] is None
    assert "is saved" in admin.submit(asked, "Save and erase").text
    assert project.admin.ok("GET", "/retention")["erase_after"] == 7 * DAY
    assert "is saved" in save(erase_after="8").text


def test_a_count_that_creeps_needs_no_third_press_and_one_that_leaps_does(project, days_pass):
    for many in (2, 1, 5):
        for _ in range(many):
            moved(project, "cancel")
        days_pass(1)
    admin = Visitor(project.member("admin", "admin"))
    asked = admin.submit(admin.open("/settings/erasure/"), "Save", erase_after="2.5")
    assert "2 closed events" in asked.text
    days_pass(2)
    assert "8 closed events" in admin.submit(asked, "Save and erase").text
    days_pass(-1)
    assert "is saved" in admin.submit(asked, "Save and erase").text


def keep_what_is_disputed(feedback, status, actor):
    return "it is disputed" if feedback.source == "disputed" else None


def test_a_lifecycle_policy_can_stop_an_expiry_but_not_an_erasure(project, days_pass, settings):
    settings.LIFECYCLE_POLICY = f"{__name__}.keep_what_is_disputed"
    project.admin.ok("PUT", "/retention", {"expire_after": DAY})
    hers = event(source="disputed", subject_id="kim", target={"type": "run", "id": "hers"})
    batch = {"items": [hers] + [event(source="disputed")] * 60}
    project.agent.ok("POST", "/feedback/batch", batch)
    behind_them = moved(project)
    days_pass(2)
    assert apply_retention(project.id) == 1
    assert behind_them()["status"] == "expired"
    assert project.admin.ok("POST", "/erasures", {"subject_id": "kim"})["events"] == 1
