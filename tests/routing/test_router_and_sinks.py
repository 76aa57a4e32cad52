import threading
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from feedback.client.wire.events import FeedbackSubmission
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.records.actions import receive
from feedback.records.capture import capture
from feedback.routing import sinks
from feedback.work.models import Job
from tests.notifications.sends import work
from tests.routing.support import SECRET, fails, fetch, handles, handlings, route, submit
from tests.support.samples import event
from tests.support.waits import eventually


@pytest.fixture
def router(settings, path_to):
    def use(function):
        settings.ROUTER = path_to(SimpleNamespace(route=function))

    return use


@pytest.fixture
def sink(settings, path_to):
    def add(function):
        settings.SINKS = [*settings.SINKS, path_to(SimpleNamespace(observe=function))]

    return add


def test_a_router_replaces_the_routes_and_runs_outside_any_transaction(project, router):
    def chooses(feedback, context):
        asked.append((context.suggested, context.priority, connection.in_atomic_block))
        yield from ["resolve:By the router", "resolve: By the router"]

    asked = []
    router(chooses)
    route(project, "review")
    feedback_id = submit(project)
    assert (asked, set(handlings(project, feedback_id))) == ([], {"router"})
    work(project)
    assert asked == [(("review",), "normal", False)]
    assert set(handlings(project, feedback_id)) == {"resolve:By the router"}
    assert fetch(project, feedback_id)["resolution"] == "By the router"


def test_a_router_that_runs_again_after_a_crash_queues_nothing_twice(project, router):
    async def chooses(feedback, context):
        return ["resolve"]

    router(chooses)
    submit(project)
    work(project)
    Job.objects.filter(project=project.id, kind="router.route").update(state="pending")
    work(project)
    assert Job.objects.filter(project=project.id, kind="handler-resolve.run").count() == 1


@pytest.mark.parametrize(
    ("faulty", "error"),
    [
        (lambda *_: "resolve", "must return a list"),
        (lambda *_: None, "must return a list"),
        (lambda *_: ["resolve", "nope"], "names no handler: nope"),
        (fails, "The tracker is down"),
    ],
)
def test_a_faulty_router_loses_no_event(project, router, faulty, error):
    router(faulty)
    feedback_id = submit(project)
    work(project)
    (handling,) = handlings(project, feedback_id).values()
    assert error in handling["error"]

    router(lambda *_: ["resolve"])
    project.admin.ok("POST", f"/sends/{handling['id']}/retry")
    work(project)
    assert fetch(project, feedback_id)["status"] == "resolved"


def test_a_sink_hears_of_arrival_routing_failure_and_each_move(project, sink, add_handler):
    async def observe(observation):
        heard.append(observation)

    heard = []
    sink(observe)
    add_handler("flaky", lambda f, c: (fails if c.attempt == 1 else handles)(f, c))
    route(project, "flaky")
    feedback_id = submit(project, payload={"text": "private"})
    for _ in range(2):
        work(project, even_early=True)
    sinks.flush(30)
    names = [each.name.removeprefix("feedback.") for each in heard]
    assert names == ["received", "routed", "failed", "acknowledged", "handled"]
    assert {(str(each.feedback_id), each.project) for each in heard} == {
        (feedback_id, project.row.slug)
    }
    assert heard[2].attributes == {"handler": "flaky", "attempt": 1, "error_type": "RuntimeError"}
    assert "private" not in repr(heard)


def test_a_sink_that_fails_or_hangs_troubles_no_write_and_no_other_sink(
    project, sink, caplog, monkeypatch
):
    def raises(observation):
        raise RuntimeError(f"bad key {SECRET}")

    heard, may_end = [], threading.Event()
    sink(raises)
    sink(heard.append)
    submit(project)
    monkeypatch.setattr(sinks, "MOST_WAITING", 1)
    sink(lambda observation: may_end.wait(30))
    for _ in range(4):
        submit(project)
    eventually(lambda: len(heard) == 5)
    may_end.set()
    sinks.flush(30)
    assert caplog.text.count("failed: RuntimeError: bad key [masked]") == 5
    assert caplog.text.count("too far behind") == 1


def test_a_sink_hears_nothing_of_a_write_that_was_rolled_back(project, sink):
    heard, actor = [], Actor.system(project.id)
    sink(heard.append)
    captured = capture(FeedbackSubmission.from_input(event()), actor=actor)
    with transaction.atomic():
        with writing(actor) as log:
            receive(log, captured)
        transaction.set_rollback(True)
    sinks.flush(30)
    assert heard == []
