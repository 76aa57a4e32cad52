"""What was refused does not run, and what runs was approved, whatever is deployed meanwhile."""

import random
from uuid import UUID

import pytest

from feedback.client.resuming.targets import Turn
from reviews.actions.outcomes import expire_request
from reviews.delivery.claims import MOST_TRIES
from tests.reviews.delivery.langgraph_server.dev_server import Caller, chat
from tests.reviews.delivery.langgraph_server.stored import Stored, ending, lose_reply

pytestmark = pytest.mark.langgraph_server

LOOK_UP = ("look_up", {})
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject", "comment": "Too much"}
RESPOND = {"decision": "respond", "value": "Paid by hand"}
MODES = ["batched", "per_call"]


def edit(amount):
    return {"decision": "edit", "value": {"amount": amount}}


def decide(project, server, thread, *actions):
    """One action for each refund, from the smallest up. Returns the requests."""
    requests = server.pending(thread)
    if requests[0]["dialect"] == "tool_calls":
        project.reviewer.decide(requests[0], None, actions=list(actions))
        return requests
    requests.sort(key=lambda request: request["prompt"]["args"]["amount"])
    for request, action in zip(requests, actions, strict=False):
        project.reviewer.decide(request, **action)
    return requests


def paid(thread):
    return sorted(effect["paid"] for effect in thread.effects if "paid" in effect)


def results(thread):
    messages = [each for each in thread.state["values"]["messages"] if each["type"] == "tool"]
    return sorted((each["tool_call_id"], each["status"], each["content"]) for each in messages)


@pytest.mark.parametrize("graph", ["batched", "batched_inside"])
def test_the_statuses_of_approved_tool_calls_are_reported(app, server, graph):
    thread = app.pause(graph, chat(80, 9000))

    tools = server.answer(server.question(thread))["tools"]

    assert [(tool["tool_call_id"], tool["status"], tool["detail"]) for tool in tools] == [
        ("call-0", "success", None),
        ("call-1", "error", "Over the limit"),
    ]
    assert len(thread.runs) == 2


@pytest.mark.parametrize("deployed", [False, True])
@pytest.mark.parametrize("graph", [*MODES, "batched_inside", "per_call_inside"])
def test_mixed_decisions_hold_whether_or_not_the_tool_is_still_gated(
    project, app, server, graph, deployed
):
    thread = app.pause(graph, chat(10, 20, 30, 40, LOOK_UP))
    requests = decide(project, server, thread, APPROVE, REJECT, edit(3), RESPOND)
    if deployed:
        thread.switch("open").touch()

    assert {ending(server.delivery(each)) for each in requests} == {("delivered", "finished")}

    assert (paid(thread), thread.effects.count({"looked_up": True})) == ([3, 10], 1)
    approved, rejected, edited, responded, looked_up = (r[1:] for r in results(thread))
    assert (approved, looked_up) == (("success", "Paid"), ("success", "Found"))
    assert responded == ("success", "Paid by hand")
    assert (rejected[0], edited[0]) == ("error", "success")
    assert "Too much" in rejected[1]
    assert ("Executed instead" in edited[1]) == (graph.startswith("batched") or not deployed)
    _, turn, *_, last = thread.state["values"]["messages"]
    assert (turn["content"], turn["tool_calls"][2]["args"]) == ("On it.", {"amount": 3})
    assert (last["content"], server.pending(thread)) == ("Done.", [])


@pytest.mark.parametrize("seed", range(4))
def test_only_approved_calls_run_whichever_reply_is_lost(project, app, server, monkeypatch, seed):
    dice = random.Random(seed)
    graph = [*MODES, "batched_inside", "per_call_inside"][seed]
    for method, number in [("update", 0), ("update", 1), ("start", 0), ("start", 1)]:
        thread = app.pause(graph, chat(10, 20, 30, LOOK_UP))
        actions = dice.sample([APPROVE, dice.choice([REJECT, RESPOND]), edit(5)], 3)
        requests = decide(project, server, thread, *actions)
        with monkeypatch.context() as patches:
            lose_reply(patches, method, number)
            server.work()
        if dice.random() < 0.5:
            thread.switch("open").touch()

        assert {server.delivery(each)["state"] for each in requests} == {"delivered"}
        assert paid(thread) == [5, 10 * (actions.index(APPROVE) + 1)]
        assert [result[0] for result in results(thread)] == [f"call-{n}" for n in range(4)]
        assert server.pending(thread) == []


@pytest.mark.parametrize("mode", MODES)
def test_an_expiry_holds_after_a_deploy(project, app, server, mode):
    thread = app.pause(mode, chat(80))
    request = server.question(thread)
    thread.switch("open").touch()

    expire_request(UUID(request["feedback_id"]), project_id=project.id)

    assert ending(server.delivery(request)) == ("delivered", "finished")
    assert (paid(thread), results(thread)[0][1]) == ([], "error")


def test_an_edit_keeps_a_masked_argument(project, app, server):
    thread = app.pause("per_call", chat(("refund", {"amount": 80, "api_key": "a-real-secret-1"})))
    request = server.question(thread)

    server.answer(request, "edit", value=request["prompt"]["args"] | {"amount": 25})

    assert thread.effects == [{"paid": 25, "api_key": "a-real-secret-1"}]


def test_an_approval_waits_for_the_turns_other_calls_without_using_up_its_tries(
    project, app, server
):
    thread = app.pause("per_call", chat(80, 90))
    first, second = decide(project, server, thread, APPROVE)
    thread.switch("open").touch()

    for _ in range(MOST_TRIES + 1):
        waiting = server.delivery(first)

    assert (waiting["state"], paid(thread)) == ("waiting", [])
    assert "Other tool calls" in waiting["cause"]
    assert server.answer(second, "reject")["state"] == "delivered"
    assert (server.delivery(first)["tools"][0]["status"], paid(thread)) == ("success", [80])


def test_an_approval_beside_a_cancelled_call_is_held(project, app, server):
    thread = app.pause("per_call", chat(80, 90))
    first, second = decide(project, server, thread, APPROVE)
    project.admin.ok("POST", f"/requests/{second['id']}/cancel")

    assert (server.delivery(first)["override"], paid(thread)) == ("unguarded", [])

    assert (ending(server.deliver_anyway(first)), paid(thread)) == (("delivered", "paused"), [80])


def test_an_approved_call_that_raised_is_retried_and_not_asked_again(project, app, server):
    thread = app.pause("per_call", chat(80, 90))
    first, second = decide(project, server, thread, APPROVE, REJECT)
    thread.switch("broken").touch()

    assert server.delivery(first)["state"] == "failed"
    assert server.pending(thread) == []

    thread.switch("broken").unlink()
    assert [server.retry(first)["state"], server.delivery(second)["state"]] == ["delivered"] * 2
    assert paid(thread) == [80]


@pytest.mark.parametrize("mode", MODES)
def test_a_rejection_for_an_agent_inside_a_tool_is_held_and_an_approval_is_not(app, server, mode):
    task = chat(("delegate", {"task": chat(80)["messages"][0]["content"]}))
    approved, rejected = (app.pause(f"{mode}_in_tool", task) for _ in range(2))
    request = server.question(rejected)

    assert server.answer(server.question(approved))["state"] == "delivered"
    held = server.answer(request, "reject")

    assert (held["state"], len(rejected.runs)) == ("needs_operator", 1)
    assert "cannot write this decision" in held["cause"]
    assert ending(server.deliver_anyway(request)) == ("delivered", "finished")
    assert (paid(approved), paid(rejected)) == ([80], [])


def test_a_node_that_asks_in_the_middlewares_format_gets_its_rejection(app, server):
    thread = app.pause("own_format")

    assert server.answer(server.question(thread), "reject")["state"] == "delivered"
    assert thread.effects == [{"answer": {"decisions": [{"type": "reject"}]}}]


@pytest.mark.usefixtures("loopback_allowed")
def test_a_rejection_is_held_if_the_key_may_not_update_threads(project, langgraph_dev):
    app = Caller(*langgraph_dev, role="readonly")
    server = Stored(project, app.url, key=app.key)
    with app.sdk:
        thread = app.pause("batched", chat(80))
        request = server.question(thread)

        assert "may not write" in server.answer(request, "reject")["cause"]
        assert (server.deliver_anyway(request)["state"], paid(thread)) == ("delivered", [])


def test_a_rejection_that_another_client_overtakes_as_it_is_written_is_flagged(
    app, server, monkeypatch
):
    thread = app.pause("batched", chat(80))
    request = server.question(thread)
    approval = {"resume": {"decisions": [{"type": "approve"}]}}
    monkeypatch.setattr(Turn, "mark_attempted", lambda *_: thread.run(command=approval))

    delivery = server.answer(request, "reject")

    assert (delivery["state"], len(thread.runs)) == ("needs_operator", 2)
