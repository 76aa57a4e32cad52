from datetime import UTC, datetime
from functools import partial

import pytest

from feedback.work import outbox
from feedback.work.models import Job
from reviews.actions.outcomes import expire_request
from tests.support.problems import problem
from tests.support.races import race
from tests.support.samples import tool_call
from tests.support.waits import eventually

pytestmark = pytest.mark.storage

AT_ONCE = 1e-6


def deadline_job(request):
    return Job.objects.get(about=request["feedback_id"])


@pytest.mark.parametrize(
    ("question", "has_answer", "answer"),
    [
        ({}, True, False),
        ({"options": ["go"]}, False, None),
        ({"answers": {"approve": "go", "reject": "stop"}}, True, "stop"),
        (
            {"prompt": tool_call()},
            True,
            {"type": "reject", "message": "Nobody decided before the deadline."},
        ),
    ],
)
def test_silence_is_a_refusal(project, question, has_answer, answer):
    request = project.agent.file(expires_in=AT_ONCE, **question)
    eventually(lambda: outbox.run(deadline_job(request).id) or deadline_job(request).finished_at)
    closed = project.agent.fetch(request)
    assert (closed["state"], closed["has_answer"], closed["answer"]) == (
        "expired",
        has_answer,
        answer,
    )
    assert project.agent.ok("GET", f"/feedback/{request['feedback_id']}")["status"] == "expired"


def test_a_decision_after_the_deadline_loses_even_if_no_worker_has_run(project):
    request = project.agent.file(expires_in=AT_ONCE)
    refusal = problem(project.reviewer.try_to_decide(request), 409, "already-closed")
    assert (refusal["state"], refusal["closed_by"]) == ("expired", "Feedback Desk")
    assert project.agent.fetch(request)["decisions"] == []


def test_of_a_decision_and_its_deadline_one_wins(project):
    for _ in range(5):
        request = project.agent.file(expires_in=600)
        expire = partial(expire_request, request["feedback_id"], project_id=project.id)
        response, _ = race([partial(project.reviewer.try_to_decide, request), expire])
        closed = project.agent.fetch(request)
        outcome = (
            response.status_code,
            closed["state"],
            closed["answer"],
            len(closed["decisions"]),
        )
        assert outcome in {(200, "approved", True, 1), (409, "expired", False, 0)}


def test_a_deadline_leaves_a_decided_request_alone(project):
    request = project.agent.file(expires_in=600)
    decided = project.reviewer.decide(request)
    expire_request(request["feedback_id"], project_id=project.id)
    assert project.reviewer.fetch(request) == decided


def test_writes_survive_sigkill_and_a_deadline_missed_meanwhile_fires(new_desk):
    desk = new_desk().serve()
    decided = desk.reviewer.decide(desk.agent.file())
    request = desk.agent.file(expires_in=1.5)
    desk.server.kill()
    eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(request["expires_at"]))

    desk.serve()

    assert desk.reviewer.fetch(decided) == decided
    assert desk.agent.fetch(request, wait=30)["state"] == "expired"
    desk.assert_log_verifies()
