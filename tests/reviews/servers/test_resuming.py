"""Against a real LangGraph Server, with the worker's steps taken one at a time."""

import pytest

from feedback.client.resuming import Turn
from reviews.servers import remote
from reviews.servers.remote import Remote, ServerError
from tests.reviews.servers.stored import Stored

pytestmark = pytest.mark.langgraph_server

CHAT = {"messages": [{"role": "user", "content": "Refund both"}]}


@pytest.fixture
def server(project, app, loopback_allowed):
    return Stored(project, app.url, key=app.key)


def ending(delivery):
    return delivery["state"], delivery["run"]


def by_id(request, answer):
    return {"resume": {request["execution_context"]["interrupt_id"]: answer}}


@pytest.mark.parametrize(("graph", "decision"), [("simple", "approve"), ("nested", "reject")])
def test_a_pause_is_filed_once_and_its_answer_delivered(app, server, graph, decision):
    thread = app.pause(graph)
    request = server.question(thread)

    assert server.question(thread) == request
    assert (request["title"], request["metadata"]["graph_id"]) == ("Go on?", graph)
    assert ending(server.answer(request, decision)) == ("delivered", "finished")
    assert thread.effects == [{"answer": decision == "approve"}]
    assert thread.runs[0]["multitask_strategy"] == "reject"


def test_threads_are_listed_in_pages_and_read_only_when_they_change(
    project, app, server, monkeypatch
):
    threads = [app.pause("simple") for _ in range(3)]
    monkeypatch.setattr(remote, "THREADS_A_PAGE", 2)
    server.pending(threads[0])

    assert len(project.agent.requests(state="pending")) == 3
    monkeypatch.setattr(Remote, "thread", lambda *_: pytest.fail("It was read again."))
    server.pending(threads[0])


@pytest.mark.parametrize("answer", [None, False, {}])
def test_an_empty_answer_arrives_unchanged(app, server, answer):
    thread = app.pause("anything")

    server.answer(server.question(thread), "respond", value=answer)

    assert thread.effects == [{"answer": answer}]


def test_an_edit_of_ask_approval_arrives_with_its_masked_value(app, server):
    args = {"amount": 80.0, "api_key": "a-real-secret-1"}
    thread = app.pause("refunds", {"args": args})
    request = server.question(thread)

    server.answer(request, "edit", value=request["prompt"]["args"] | {"amount": 25})

    assert request["prompt"]["args"]["api_key"] == "[masked]"
    assert thread.effects == [{"approved": True, "args": args | {"amount": 25}}]


@pytest.mark.parametrize(
    "given", [{"context": {"tenant": "acme"}}, {"config": {"configurable": {"tenant": "acme"}}}]
)
def test_a_resume_has_the_context_of_the_run_that_paused(app, server, given):
    thread = app.pause("tenants", **given)

    server.answer(server.question(thread))

    assert thread.effects == [{"tenant": "acme", "context": "acme"}]


def test_parallel_pauses_are_answered_in_any_order(app, server):
    thread = app.pause("parallel")
    left, right = sorted(server.pending(thread), key=lambda request: request["title"])

    assert ending(server.answer(right, "reject")) == ("delivered", "paused")
    assert server.question(thread)["id"] == left["id"]
    assert ending(server.answer(left)) == ("delivered", "finished")
    assert thread.state["values"] == {"answer": None, "left": True, "right": False}


def test_a_static_breakpoint_is_neither_filed_nor_crossed(app, server):
    thread = app.pause("stopped")

    assert ending(server.answer(server.question(thread))) == ("delivered", "paused")
    assert (server.pending(thread), thread.effects) == ([], [])


def test_the_statuses_of_approved_tool_calls_are_reported(app, server):
    thread = app.pause("batched", CHAT)

    tools = server.answer(server.question(thread))["tools"]

    assert [(tool["tool_call_id"], tool["status"], tool["detail"]) for tool in tools] == [
        ("call-80", "success", None),
        ("call-9000", "error", "Over the limit"),
    ]


def test_tool_calls_that_are_asked_one_by_one_are_decided_one_by_one(app, server):
    thread = app.pause("per_call", CHAT)
    small, large = sorted(server.pending(thread), key=lambda r: r["prompt"]["args"]["amount"])

    assert server.answer(small, "reject")["state"] == "delivered"
    delivery = server.answer(large, "edit", value={"amount": 90})

    assert [tool["status"] for tool in delivery["tools"]] == ["success"]
    assert thread.effects == [{"paid": 90}]


def test_a_rejected_call_that_ran_after_a_deploy_is_flagged(app, server):
    thread = app.pause("batched", CHAT)
    request = server.question(thread)
    thread.switch("open").touch()

    delivery = server.answer(request, "reject")

    assert delivery["state"] == "needs_operator"
    assert "ran although it was rejected" in delivery["cause"]


def test_a_pause_in_a_node_that_a_deploy_renamed_is_held(app, server):
    thread = app.pause("renamed")
    request = server.question(thread)
    thread.switch("deployed").touch()

    assert server.answer(request)["state"] == "needs_operator"

    thread.switch("deployed").unlink()
    assert server.retry(request)["state"] == "delivered"


@pytest.mark.parametrize("how", ["answered", "deleted"])
def test_a_request_is_withdrawn_when_its_pause_is_gone(project, app, server, how):
    thread = app.pause("simple")
    request = server.question(thread)

    if how == "deleted":
        app.sdk.threads.delete(thread.id)
    else:
        thread.run(command={"resume": True})

    assert server.pending(thread) == []
    assert project.agent.fetch(request)["state"] == "cancelled"


def test_an_answer_to_a_deleted_thread_fails(app, server):
    thread = app.pause("simple")
    request = server.question(thread)
    app.sdk.threads.delete(thread.id)

    delivery = server.answer(request)

    assert (delivery["state"], delivery["cause"]) == ("failed", "The server has no such thread.")


def test_an_answer_waits_for_a_busy_thread_and_then_does_not_answer_its_next_question(app, server):
    thread = app.pause("twice")
    request = server.question(thread)
    thread.switch("slow").touch()
    thread.start(command={"resume": "theirs"})

    assert server.answer(request)["state"] == "waiting"

    thread.switch("slow").unlink()
    thread.settle()
    assert server.delivery(request)["state"] == "stale"
    assert server.question(thread)["id"] != request["id"]
    assert (len(thread.runs), thread.effects) == (2, [])


def test_an_answer_overtaken_after_the_check_does_not_answer_the_next_question(
    app, server, monkeypatch
):
    thread = app.pause("twice")
    request = server.question(thread)
    monkeypatch.setattr(Turn, "mark_attempted", lambda _: thread.run(command={"resume": "theirs"}))

    assert server.answer(request)["state"] == "stale"

    monkeypatch.undo()
    assert server.answer(server.question(thread), "reject")["state"] == "delivered"
    assert thread.effects == [{"answers": ["theirs", False]}]


def test_the_server_by_itself_gives_a_repeated_answer_to_the_next_question(app, server):
    thread = app.pause("twice")
    command = by_id(server.question(thread), "once")

    for _ in range(2):
        thread.run(command=command, strict_resume=True)

    assert thread.effects == [{"answers": ["once", "once"]}]


def test_an_answer_is_held_where_another_clients_answer_may_be_stored(app, server):
    thread = app.pause("twice")
    request = server.question(thread)
    thread.switch("broken").touch()
    thread.run(command=by_id(request, "theirs"))
    thread.switch("broken").unlink()

    assert server.answer(request)["state"] == "needs_operator"
    assert thread.effects == []


@pytest.fixture
def lost_reply(monkeypatch):
    """The next run starts, and the desk does not hear so."""
    start = Remote.start

    def start_unheard(*arguments, **options):
        monkeypatch.setattr(Remote, "start", start)
        start(*arguments, **options)
        raise ServerError("The connection broke.")

    monkeypatch.setattr(Remote, "start", start_unheard)


@pytest.mark.usefixtures("lost_reply")
def test_a_run_whose_reply_was_lost_is_found_and_not_repeated(app, server):
    thread = app.pause("twice")
    request = server.question(thread)
    server.answer(request)

    delivery = server.delivery(request)

    assert ending(delivery) == ("delivered", "paused")
    assert delivery["next_requests"] == [server.question(thread)["id"]]
    assert (len(thread.runs), thread.effects) == (2, [])


@pytest.mark.usefixtures("lost_reply")
def test_a_failed_run_is_repeated_only_on_request_and_without_the_answer(app, server):
    thread = app.pause("twice")
    request = server.question(thread)
    thread.switch("broken").touch()
    server.answer(request)

    failed = server.delivery(request)

    assert (ending(failed), len(thread.runs)) == (("failed", "error"), 2)
    assert "The bank is down" in failed["cause"]
    thread.switch("broken").unlink()
    assert ending(server.retry(request)) == ("delivered", "paused")
    server.answer(server.question(thread), "reject")
    assert thread.effects == [{"answers": [True, False]}]


def test_an_edge_that_raised_is_not_skipped_by_a_retry(app, server):
    thread = app.pause("routed")
    request = server.question(thread)
    thread.switch("broken").touch()
    assert server.answer(request)["state"] == "failed"

    delivery = server.retry(request)

    assert delivery["state"] == "needs_operator"
    assert "No way on" in delivery["cause"]


def test_a_run_past_the_timeout_is_flagged_and_a_retry_picks_it_up(app, server, settings):
    thread = app.pause("simple")
    request = server.question(thread)
    thread.switch("slow").touch()
    settings.LEASE_SECONDS, settings.RESUME_TIMEOUT = 4, 0.001

    assert "took longer than" in server.answer(request)["cause"]

    settings.LEASE_SECONDS, settings.RESUME_TIMEOUT = 30, 900
    thread.switch("slow").unlink()
    assert ending(server.retry(request)) == ("delivered", "finished")
    assert thread.effects == [{"answer": True}]


def test_with_a_wrong_key_nothing_is_withdrawn_and_answers_wait(project, app, server):
    answered, open_ = app.pause("simple"), app.pause("simple")
    request = server.question(answered)
    Stored(project, app.url, key="revoked")

    assert "refuses the key" in server.scan()
    assert server.answer(request)["state"] == "waiting"

    Stored(project, app.url, key=app.key)
    assert len(server.pending(open_)) == 1
    assert server.delivery(request)["state"] == "delivered"


def test_a_server_that_is_removed_and_added_again_goes_on_where_it_was(project, app, server):
    thread = app.pause("simple")
    request = server.question(thread)
    project.admin.ok("DELETE", "/servers/main")
    assert server.answer(request)["state"] == "waiting"

    again = Stored(project, app.url, key=app.key)

    assert again.pending(thread) == []
    assert thread.effects == [{"answer": True}]
