from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from feedback.log.models import Job

TOKEN = "the-operators-own-token"


def scrape(secret):
    return Client().get("/metrics", headers={"Authorization": f"Bearer {secret}"})


def samples(secret):
    families = text_string_to_metric_families(scrape(secret).content.decode())
    return [sample for family in families for sample in family.samples]


def value(project, name, **labels):
    wanted = f"feedback_desk_{name}", {"project": project.row.slug, **labels}
    (found,) = (s.value for s in samples(project.agent.secret) if (s.name, s.labels) == wanted)
    return found


@pytest.fixture
def an_hour_later(monkeypatch):
    later = timezone.now() + timedelta(minutes=70)
    return lambda: monkeypatch.setattr(timezone, "now", lambda: later)


def test_a_request_is_pending_and_then_its_answer_undelivered(project, an_hour_later):
    thread = {"graph": "g", "thread_id": "t"}
    token = project.agent.ok("POST", "/threads/lease", thread)["token"]
    pause = {"title": "Go?", "prompt": 1, "interrupt_id": "i", "fingerprint": "f"}
    report = project.agent.ok(
        "POST", "/threads/report", thread | {"token": token, "pauses": [pause]}
    )
    project.agent.file()
    assert (value(project, "pending_requests"), value(project, "undelivered_answers")) == (2, 0)
    assert value(project, "oldest_undelivered_answer_seconds") == 0

    project.reviewer.decide(report["requests"][0])
    an_hour_later()

    assert (value(project, "pending_requests"), value(project, "undelivered_answers")) == (1, 1)
    assert value(project, "oldest_pending_request_seconds") > 3600
    assert value(project, "oldest_undelivered_answer_seconds") > 3600


def test_the_outbox_counts_what_is_owed_and_not_what_lies_ahead(project, an_hour_later):
    project.agent.file(expires_in=86400)
    row = {"project": project.row, "about": project.id, "position": 1, "last_error": "Down."}
    tomorrow = timezone.now() + timedelta(days=1)
    for state in ("pending", "failed", "failed", "done", "dismissed"):
        Job.objects.create(kind="email.send", state=state, due_at=tomorrow, **row)
    an_hour_later()

    assert [value(project, "outbox_rows", lane=lane) for lane in ("request", "email")] == [0, 1]
    assert value(project, "outbox_age_seconds", lane="email") > 3600
    assert value(project, "failing_sends", channel="email", state="retrying") == 1
    assert value(project, "failing_sends", channel="email", state="failed") == 2
    assert value(project, "failing_sends", channel="webhooks", state="failed") == 0


def test_a_key_sees_its_own_project_and_the_operator_all(project, other_project, settings):
    settings.METRICS_TOKEN = TOKEN
    other_project.agent.file()

    def projects(secret):
        return {s.labels["project"] for s in samples(secret) if s.labels}

    assert projects(project.agent.secret) == {project.row.slug}
    assert value(project, "pending_requests") == 0
    assert projects(TOKEN) >= {project.row.slug, other_project.row.slug}


def test_metrics_need_a_key_that_reads(project):
    for secret in ("", " ", "fdk_wrong", TOKEN, "é"):
        assert scrape(secret).status_code == 401
    assert Client().get("/metrics").status_code == 401
    assert scrape(project.key(["write"]).secret).status_code == 403
