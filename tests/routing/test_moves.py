"""Every pair of statuses: through actions and handlers, and under a lifecycle policy."""

from functools import partial
from itertools import pairwise
from uuid import UUID

import pytest

from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackStatus, Move
from feedback.domain.actors import Actor
from feedback.log.replay import story
from feedback.log.writing import writing
from feedback.records.actions import advance, move_feedback
from feedback.records.models import Event
from feedback.work import outbox
from feedback.work.models import Job
from tests.domain.test_lifecycle import ALLOWED, ROUTE_TO
from tests.notifications.sends import work
from tests.routing.support import fetch, handles, handlings, route, submit
from tests.support.problems import log_length, problem
from tests.support.races import race

pytestmark = pytest.mark.lengthy


def event_that_is(project, status):
    feedback_id = submit(project)
    for verb in ROUTE_TO[status]:
        project.agent.ok("POST", f"/feedback/{feedback_id}/{verb}")
    return feedback_id


@pytest.fixture
def policy(settings, path_to):
    def use(function):
        settings.LIFECYCLE_POLICY = path_to(function) if function else ""

    return use


@pytest.mark.parametrize("objection", [None, "not today"])
@pytest.mark.parametrize("current", ALLOWED)
def test_a_policy_is_asked_about_legal_moves_and_can_only_forbid(
    project, policy, current, objection
):
    actor, asked = Actor.system(project.id), []
    events = {wanted: event_that_is(project, current) for wanted in FeedbackStatus}
    policy(lambda feedback, status, by: asked.append((feedback.status, status, by)) or objection)
    for wanted, feedback_id in events.items():
        length, refused = log_length(project), False
        try:
            move_feedback(UUID(feedback_id), wanted, Move(resolution="Why"), actor=actor)
        except IllegalMove:
            refused = True
        moves = wanted in ALLOWED[current] and objection is None
        event = Event.objects.get(pk=feedback_id)
        assert (event.status, event.resolution) == ((wanted, "Why") if moves else (current, None))
        assert (refused, log_length(project)) == (not moves and wanted != current, length + moves)
    assert set(asked) == {(current, wanted, actor) for wanted in ALLOWED[current]}


@pytest.mark.parametrize(
    ("handler", "goal", "starts"),
    [
        ("mine", "handled", {"received", "acknowledged"}),
        ("resolve", "resolved", {"received", "acknowledged", "handled"}),
    ],
)
@pytest.mark.parametrize("is_forbidden", [False, True])
def test_a_handler_takes_all_its_steps_or_none(
    project, add_handler, policy, handler, goal, starts, is_forbidden
):
    add_handler("mine", handles)
    route(project, handler)
    events = {status: event_that_is(project, status) for status in ALLOWED}
    policy(lambda feedback, status, actor: "ask Kim" if is_forbidden and status == goal else None)
    work(project)
    for status, feedback_id in events.items():
        moves = status in starts and not is_forbidden
        assert fetch(project, feedback_id)["status"] == (goal if moves else status)
        steps = [change.data for change in story(feedback_id) if "previous_status" in change.data]
        assert all(step["status"] in ALLOWED[step["previous_status"]] for step in steps)
        result = handlings(project, feedback_id)[handler]
        is_told = "ask Kim" in result["objection"] + result["detail"]
        assert (result["state"], is_told) == ("finished", is_forbidden and status in starts)


def test_handlers_that_race_a_cancellation_leave_one_legal_story(project, add_handler):
    add_handler("mine", handles)
    route(project, "mine", "resolve")
    for _ in range(5):
        feedback_id, agent = submit(project), project.agent
        runs = [partial(outbox.run, job.id) for job in Job.objects.filter(about=feedback_id)]
        *_, cancelling = race([*runs, partial(agent.post, f"/feedback/{feedback_id}/cancel")])
        statuses = [c.type[9:] for c in story(feedback_id) if c.type.startswith("feedback.")]
        assert all(after in ALLOWED[before] for before, after in pairwise(statuses))
        assert statuses[-1] == ("cancelled" if cancelling.is_success else "resolved")


def test_the_caller_hears_the_policys_reason(project, policy):
    policy(lambda feedback, status, actor: None if actor.is_person else "people only")
    path = f"/feedback/{submit(project)}/reject"
    assert "people only" in problem(project.agent.post(path), 409, "illegal-move")["detail"]
    assert project.admin.ok("POST", path)["status"] == "rejected"


@pytest.mark.parametrize("faulty", [lambda *_: 1 / 0, lambda *_: False, lambda *_: True])
def test_a_policy_that_fails_lets_nothing_through(project, policy, faulty):
    policy(faulty)
    feedback_id = submit(project)
    problem(project.agent.post(f"/feedback/{feedback_id}/reject"), 503)
    assert fetch(project, feedback_id)["status"] == "received"


def test_a_policy_cannot_change_the_event(project, policy):
    feedback_id = submit(project)
    project.agent.ok("POST", f"/feedback/{feedback_id}/acknowledge", {"resolution": {"by": "Kim"}})
    policy(lambda feedback, status, actor: feedback.resolution.clear())
    assert project.agent.ok("POST", f"/feedback/{feedback_id}/handle")["resolution"] == {
        "by": "Kim"
    }


def test_a_policy_blocks_neither_a_request_nor_an_erasure(project, policy):
    policy(lambda *_: "never")
    request = project.reviewer.decide(project.agent.file())
    assert fetch(project, request["feedback_id"])["status"] == "resolved"
    event = Event.objects.get(pk=submit(project))
    with writing(Actor.system(project.id)) as log:
        advance(log, event, FeedbackStatus.CANCELLED, is_erasure=True)
    assert fetch(project, event.id)["status"] == "cancelled"
