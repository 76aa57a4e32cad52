"""Running handlers from the outbox, with the test standing in for the worker."""

import asyncio
import sys
import threading

import pytest
from django.db.models.functions import Now

from feedback.contracts import FeedbackHandlerResult, GiveUp
from feedback.extensions import time_limits
from feedback.log.replay import story
from feedback.work import outbox
from feedback.work.models import Job
from feedback.work.outbox import MOST_TRIES
from tests.notifications.sends import failed_sends, work
from tests.routing.support import (
    SECRET,
    fails,
    fetch,
    handles,
    handlings,
    looks,
    route,
    submit,
)
from tests.support.stored import tables_holding
from tests.support.waits import eventually

pytestmark = pytest.mark.storage


async def handles_later(feedback, context):
    await asyncio.sleep(0)
    return handles(feedback, context)


@pytest.mark.parametrize("function", [handles, handles_later])
def test_a_handled_event_moves_by_legal_steps_and_the_result_is_logged(
    project, add_handler, function
):
    handler = add_handler("mine", function)
    route(project, "mine:billing")
    feedback_id = submit(project, payload={"score": 1})
    queued = handlings(project, feedback_id)["mine:billing"]
    work(project)

    ((feedback, context),) = handler.calls
    assert (feedback.payload, queued["state"]) == ({"score": 1}, "queued")
    assert (str(context.id), context.project) == (queued["id"], project.row.slug)
    assert (context.argument, context.routes) == ("billing", ("all",))
    assert [change.type for change in story(feedback_id)] == [
        *("feedback.received", "feedback.acknowledged", "feedback.handled", "handler.finished")
    ]
    result = handlings(project, feedback_id)["mine:billing"]
    assert (result["state"], result["handled"], result["detail"]) == ("finished", True, "Done.")


def test_an_event_that_was_not_handled_stays_and_so_does_a_request(project, add_handler):
    add_handler("looks", looks)
    add_handler("handles", handles)
    route(project, "looks", name="events")
    route(project, "handles", "resolve", "review", name="requests", topics=["request.filed"])
    ids = [submit(project), project.agent.file()["feedback_id"]]
    work(project)
    assert [fetch(project, each)["status"] for each in ids] == ["received", "received"]
    assert [each["state"] for each in handlings(project, ids[1]).values()] == ["finished"] * 4
    (request,) = project.agent.requests()
    assert project.reviewer.decide(request)["state"] == "approved"


def test_a_handler_that_fails_twice_is_run_to_success_under_one_id(project, add_handler):
    handler = add_handler("flaky", lambda f, c: (fails if c.attempt < 3 else handles)(f, c))
    route(project, "flaky")
    feedback_id, states = submit(project), []
    for _ in range(3):
        work(project, even_early=True)
        states.append(handlings(project, feedback_id)["flaky"]["state"])
    assert states == ["retrying", "retrying", "finished"]
    assert len({context.id for _, context in handler.calls}) == 1
    assert (fetch(project, feedback_id)["status"], failed_sends(project.admin)) == ("handled", [])


def test_one_that_always_fails_is_shown_blocks_nobody_and_can_be_retried(
    project, add_handler, admin
):
    broken, sound = add_handler("broken", fails), add_handler("sound", handles)
    route(project, "broken", "sound")
    first, second = submit(project), submit(project)
    for _ in range(MOST_TRIES):
        work(project, even_early=True)
    assert [fetch(project, each)["status"] for each in (first, second)] == ["handled"] * 2
    failed = handlings(project, first)["broken"]
    assert (failed["state"], failed["error"]) == ("failed", "RuntimeError: The tracker is down.")
    page = admin.open("/settings/sends/")
    assert "Handler broken · The feedback RuntimeError: The tracker is down." in page.text
    assert "See why, and retry" in admin.open("/settings/routes/").text
    assert admin.open(next(link for link in page.links if first in link)).status == 200

    broken.function = handles
    admin.post(f"/settings/sends/{failed['id']}/retry/")
    admin.post(f"/settings/sends/{handlings(project, second)['broken']['id']}/dismiss/")
    work(project)
    states = [handlings(project, each)["broken"]["state"] for each in (first, second)]
    assert (states, len(sound.calls)) == (["finished", "dismissed"], 2)


def gives_up(feedback, context):
    raise GiveUp("The token is wrong.")


async def exits(feedback, context):
    sys.exit(1)


@pytest.mark.parametrize(
    ("function", "state", "error"),
    [
        (lambda *_: None, "failed", "must return a FeedbackHandlerResult"),
        (lambda *_: FeedbackHandlerResult("yes"), "failed", "True or False"),
        (gives_up, "failed", "The token is wrong."),
        (lambda *_: sys.exit(1), "retrying", "SystemExit"),
        (exits, "retrying", "SystemExit"),
    ],
)
def test_a_faulty_handler_says_why_and_moves_nothing(project, add_handler, function, state, error):
    add_handler("faulty", function)
    route(project, "faulty")
    feedback_id = submit(project)
    work(project)
    handling = handlings(project, feedback_id)["faulty"]
    assert (handling["state"], fetch(project, feedback_id)["status"]) == (state, "received")
    assert error in handling["error"]


def test_a_handler_that_left_the_settings_fails_in_plain_words(project, add_handler):
    add_handler("gone", handles)
    route(project, "gone")
    del outbox.job_kinds["handler-gone.run"]
    submit(project)
    work(project)
    assert "settings name no handler-gone" in failed_sends(project.admin)[0]["last_error"]


def test_a_hang_frees_its_thread_and_is_not_run_beside_itself(
    project, add_handler, settings, monkeypatch
):
    settings.HANDLER_TIMEOUT, may_end = 0.05, threading.Event()
    monkeypatch.setattr(time_limits, "MOST_STUCK", 2)
    handler = add_handler("hangs", lambda f, c: may_end.wait(30) and handles(f, c))
    route(project, "hangs")
    ids = [submit(project) for _ in range(3)]

    def errors():
        work(project, even_early=True)
        return [handlings(project, each)["hangs"]["error"] for each in ids]

    first, _, third = errors()
    assert "did not finish within 0.05 seconds" in first
    assert "2 earlier calls have still not returned" in third
    assert "Its last try has still not returned" in errors()[0]
    eventually(lambda: len(handler.calls) == 2)

    settings.HANDLER_TIMEOUT = 30
    may_end.set()
    eventually(lambda: errors() == [""] * 3)


def test_a_coroutine_that_hangs_is_cancelled(project, add_handler, settings):
    settings.HANDLER_TIMEOUT, cancelled = 0.2, threading.Event()

    async def hangs(feedback, context):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    add_handler("waits", hangs)
    route(project, "waits")
    submit(project)
    work(project)
    assert cancelled.wait(30)
    assert "did not finish" in failed_sends(project.admin)[0]["last_error"]


def test_a_result_that_was_stored_before_a_crash_is_not_made_again(project, add_handler):
    handler = add_handler("once", handles)
    route(project, "once")
    submit(project)
    work(project)
    Job.objects.filter(project=project.id).update(state="pending")
    work(project)
    assert (len(handler.calls), Job.objects.get(project=project.id).state) == (1, "done")


def test_a_try_that_outlived_its_lease_stores_nothing(project, add_handler):
    def freezes(feedback, context):
        Job.objects.filter(pk=context.id).update(lease_ends_at=Now())
        return handles(feedback, context)

    add_handler("frozen", freezes)
    route(project, "frozen")
    feedback_id = submit(project)
    outbox.run(Job.objects.get(project=project.id).id)
    assert [change.type for change in story(feedback_id)] == ["feedback.received"]


def test_a_secret_reaches_neither_the_database_nor_the_logs(project, add_handler, settings, caplog):
    def leaks(feedback, context):
        raise RuntimeError(f"{'x' * int(context.argument)} {SECRET}")

    caplog.set_level("DEBUG")
    settings.DESK_MIDDLEWARE = ["feedback.routing.middleware.Logging"]
    add_handler("leaks", leaks)
    add_handler("text", lambda *_: FeedbackHandlerResult(True, f"{'x' * 9980} {SECRET}"))
    add_handler("json", lambda *_: FeedbackHandlerResult(True, {"password": "hunter2-x9"}))
    route(project, "leaks:1", "leaks:1970", "text", "json", "review")
    feedback_id = submit(project, payload={"api_key": "hunter2-x9", "note": SECRET})
    work(project)
    project.agent.ok("POST", f"/feedback/{feedback_id}/resolve", {"resolution": {"k": SECRET}})

    shown = handlings(project, feedback_id)
    assert shown["leaks:1"]["error"] == "RuntimeError: x [masked]"
    assert shown["json"]["detail"] == '{"password":"[masked]"}'
    assert "x [masked]" in caplog.text
    for secret in (SECRET[:10], "hunter2-x9"):
        assert tables_holding(secret) == set()
        assert secret not in caplog.text


def test_erasure_takes_details_errors_and_the_review_with_it(project, add_handler):
    def quotes(feedback, context):
        raise RuntimeError(feedback.payload["name"])

    add_handler("raises", quotes)
    add_handler("says", lambda f, c: FeedbackHandlerResult(False, f.payload))
    route(project, "raises", "says", "review")
    feedback_id = submit(project, payload={"name": "Zebedee Quill"})
    work(project)
    assert {"log_job", "log_content"} <= tables_holding("Zebedee")

    project.admin.ok("POST", "/erasures", {"feedback_id": feedback_id})
    work(project, even_early=True)
    assert tables_holding("Zebedee") == set()
    left = {name: each["detail"] for name, each in handlings(project, feedback_id).items()}
    assert left == {"says": "", "review": ""}
    assert [request["state"] for request in project.dashboard.requests()] == ["cancelled"]


def test_a_result_that_comes_after_an_erasure_is_dropped(project, add_handler):
    def slow(feedback, context):
        project.admin.ok("POST", "/erasures", {"feedback_id": str(feedback.feedback_id)})
        return FeedbackHandlerResult(True, feedback.payload)

    handler = add_handler("slow", slow)
    route(project, "slow")
    feedback_id = submit(project, payload={"name": "Ottoline Vex"})
    work(project)
    assert (len(handler.calls), fetch(project, feedback_id)["status"]) == (1, "cancelled")
    assert tables_holding("Ottoline") == set()
