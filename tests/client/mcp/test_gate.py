"""What reaches the server, seen line by line."""

import json
import random

import pytest

from feedback.client import AlreadyRun, ReceiptVerifier
from feedback.client.mcp import replies
from feedback.client.mcp.messages import Caller, Session
from feedback.client.testing import FakeDesk
from feedback.client.tool_calls import ToolCall
from tests.client.mcp.rig import ENVELOPE, GREETING, text_of
from tests.support.processes import free_port
from tests.support.waits import eventually

CALL = "tools/call"
PAY = {"name": "pay", "arguments": {"amount": 5}}
DONE = {"content": [{"type": "text", "text": "done"}]}


def status_of(reply):
    return reply["result"]["_meta"]["feedback-desk/call"]["status"]


def any_json(chance, depth=0):
    leaves = [None, True, 0, -(2**70), 1.5e-7, "", "é\u2028\0😀", "tools/call", [], {}]
    if depth > 2 or chance.random() < 0.4:
        return chance.choice(leaves)
    items = [any_json(chance, depth + 1) for _ in range(3)]
    keys = chance.sample(["id", "name", "method", "_meta", "result", "ü"], 3)
    return items if chance.random() < 0.5 else dict(zip(keys, items, strict=True))


def test_unknown_methods_and_the_servers_own_messages_pass_as_they_are(rig):
    secrets = {"SERVERS_OWN": "kept", "COPY": f"Bearer {rig.desk.agent.secret}"}
    client, chance = rig.plain(*rig.scripted, **secrets), random.Random(16)
    for _ in range(100):
        params = {"value": any_json(chance), "_meta": {"progressToken": "p", "x": any_json(chance)}}
        assert client.ask("acme/new", **params)["result"] == {"echo": params}
    failure = {"code": 7, "message": "No.", "data": {"why": None}}
    assert client.ask("acme/new", reply={"error": failure})["error"] == failure

    own = [{"method": "acme/news", "params": {"a": None}}, {"id": 1, "method": "acme/question"}]
    client.ask("acme/new", sends=own)
    assert client.seen == [{"jsonrpc": "2.0", **each} for each in own]
    client.write(answer := {"jsonrpc": "2.0", "id": 1, "result": {"yes": True}})
    client.notify("acme/note", a=[1])

    environment = client.ask("environment")["result"]
    assert rig.received(None) == [answer]
    assert rig.received("acme/note")[0]["params"] == {"a": [1]}
    assert environment["SERVERS_OWN"] == "kept"
    assert rig.desk.agent.secret not in json.dumps(environment)
    assert not [name for name in environment if name.startswith("FEEDBACK_")]

    assert "stopped" in client.ask("exit")["error"]["message"]
    assert client.process.wait(30) == 1


def test_with_the_desk_down_only_what_the_operator_lets_pass_runs(rig):
    flags = ["--pass", "get_*,lok", "--gate", "get_secret"]
    down = {"FEEDBACK_URL": f"http://127.0.0.1:{free_port()}"}
    client = rig.plain(*flags, *rig.scripted, **down)

    assert client.ask(CALL, name="get_a")["result"] == DONE
    assert "--pass lok matches no tool of the server. Did you mean look?" in rig.log
    names = ("pay", "look", "get_secret", "get_secret ", "get_Secret", "get_a/../pay")
    for number in [client.begin(CALL, name=name) for name in names]:
        assert status_of(client.reply(number)) == "not_run"

    call = {"jsonrpc": "2.0", "id": 1, "method": CALL, "params": PAY}
    client.write([call])
    assert "no batches" in client.reply(None)["error"]["message"]
    client.notify(CALL, **PAY)
    client.write(call | {"id": None})
    assert "error" in client.reply(None)
    for method in ("Tools/Call", "tools/call ", "tools/call\0"):
        assert "error" in client.ask(method, **PAY)
    for params in ({"name": "get_a", "Name": "pay"}, {"name": ["pay"]}, PAY | {"arguments": "{}"}):
        assert client.ask(CALL, **params)["error"]["code"] == -32602
    assert "NOT RUN" in client.ask(CALL, **PAY, task={"ttl": 1})["error"]["message"]
    assert status_of(client.ask(CALL, **PAY, requestState="made up")) == "not_run"
    client.write(
        '{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"pay","name":"get_a"}}'
    )
    client.write(
        '{"jsonrpc":"2.0","id":3,"method":"tools/call","method":"ping","Method":"tools/call"}'
    )
    assert "result" in client.reply(2)
    assert "result" in client.reply(3)

    assert [each["params"] for each in rig.received()] == [{"name": "get_a"}] * 2
    lines = (rig.folder / "received").read_text()
    assert ("pay" in lines, lines.lower().count("tools/call")) == (False, 2)


def test_a_misspelt_gate_lets_nothing_pass_by_a_pattern_or_a_hint(rig):
    flags = ["--pass", "*,get_a", "--trust-read-only-hints", "--gate", "pya", "--wait", 0.1]
    client = rig.plain(*flags, *rig.scripted)

    assert [status_of(client.ask(CALL, name=name)) for name in ("pay", "look")] == ["pending"] * 2
    assert client.ask(CALL, name="get_a")["result"] == DONE
    assert [each["params"]["name"] for each in rig.received()] == ["get_a"]
    assert "--gate pya matches no tool of the server, so only" in rig.log


def test_a_server_that_refuses_the_credentials_is_named_in_the_log(rig):
    server = rig.listening(*rig.scripted, FEEDBACK_MCP_TOKEN="a-long-enough-token")
    client = rig.plain("--url", server.url, shakes_hands=False)

    assert "error" in client.ask("initialize", **GREETING)
    assert "answered 401 Unauthorized. Check the credentials in --header." in rig.log


def test_a_caller_that_another_gateway_beat_is_told_of_the_edit_and_the_error():
    with FakeDesk() as desk:
        first, second = (ToolCall("shop", "pay", {"amount": 50}, key="k") for _ in range(2))
        first.file()
        desk.edit(second.file(), {"amount": 5})
        first.claim(0).report("error", detail="No funds.")
        with pytest.raises(AlreadyRun) as told:
            second.claim(0)

    text = text_of(replies.refused(Caller({"params": PAY}, print, Session(None)), told.value))

    assert text.startswith("ALREADY RUN")
    assert text.endswith('instead of yours: {"amount":5}\nIt ended as: error. No funds.')


def test_a_read_only_hint_counts_only_by_the_option(rig):
    client = rig.plain("--trust-read-only-hints", "--queue", "default", *rig.scripted)
    assert client.ask(CALL, name="look")["result"] == DONE
    client.begin(CALL, **PAY)
    assert rig.pending()["prompt"]["description"] == "Pays a bill."


def test_the_call_is_rebuilt_from_the_approval_and_a_follow_up_cannot_change_it(rig):
    client = rig.plain(*rig.scripted, shakes_hands=False)
    meta = ENVELOPE | {"trace": "t-1"}
    call = {"name": "pay", "arguments": {"amount": 50, "asks": True, "password": "hunter2"}}
    forged = meta | {"feedback-desk/receipt": "forged"}
    first = client.begin(CALL, **call, _meta=forged, extra=1, inputResponses={"sure": "early"})
    shown = rig.pending()["prompt"]["args"]
    assert "hunter2" not in json.dumps(shown)
    request = rig.decide("edit", value=shown | {"amount": 5})
    state = client.reply(first)["result"]["requestState"]

    answers = {"requestState": state, "inputResponses": {"sure": {"roots": []}, "other": 1}}
    for other in (call | {"arguments": {"amount": 99}}, call | {"name": "look"}):
        assert status_of(client.ask(CALL, **other, **answers, _meta=meta)) == "not_run"
    reply = client.ask(CALL, **call, **answers, _meta=meta)
    assert "EDITED" in text_of(reply)
    assert "hunter2" not in json.dumps(reply)
    assert status_of(client.ask(CALL, **call, **answers, _meta=meta)) == "not_run"

    sent = [each["params"] for each in rig.received()]
    (receipt,) = {each["_meta"].pop("feedback-desk/receipt") for each in sent}
    verifier = ReceiptVerifier(rig.desk.url, project="default")
    verifier.verify(
        receipt, "pay", sent[0]["arguments"], spend=lambda _: True, unchecked=["password"]
    )
    approved = {"name": "pay", "arguments": call["arguments"] | {"amount": 5}, "_meta": meta}
    inputs = {"requestState": "the server's own", "inputResponses": {"sure": {"roots": []}}}
    assert sent == [approved, approved | inputs]
    assert (rig.ending(request)["result"], len(rig.requests())) == ("done", 1)

    # A client that gives no input, and calls afresh, needs a new approval.
    first = client.begin(CALL, **call, _meta=meta)
    dropped = rig.decide()
    client.reply(first)
    client.begin(CALL, **call, _meta=meta)
    assert "gave none" in rig.ending(dropped)["tools"][0]["detail"]
    assert rig.pending()["id"] != dropped["id"]
    assert len(rig.received()) == 3


def test_a_task_starts_only_once_approved_and_its_result_reaches_the_reviewer(rig):
    client = rig.plain(*rig.scripted)
    finished = {"result": {"taskId": "b", "status": "completed", "result": DONE}}
    for created, params, collecting in (
        ({"task": {"taskId": "a"}}, {"task": {"ttl": 9}}, ("tasks/result", "a", {"result": DONE})),
        ({"resultType": "task", "taskId": "b"}, {"_meta": ENVELOPE}, ("tasks/get", "b", finished)),
    ):
        args, sent = {"amount": 50, "reply": {"result": created}}, rig.received()
        number = client.begin(CALL, name="pay", arguments=args, **params)
        rig.pending()
        assert rig.received() == sent
        request = rig.decide("edit", value=args | {"amount": 5})
        assert client.reply(number)["result"] == created
        assert rig.received()[-1]["params"].get("task") == params.get("task")

        method, task_id, reply = collecting
        assert "EDITED" in json.dumps(client.ask(method, taskId=task_id, reply=reply))
        eventually(lambda: rig.ending(request)["result"] == "done")  # noqa: B023


def test_a_tasks_result_reaches_the_desk_without_the_calls_secrets(rig):
    client = rig.plain(*rig.scripted)
    args = {"password": "sesame", "reply": {"result": {"task": {"taskId": "a"}}}}
    number = client.begin(CALL, name="pay", arguments=args, task={})
    request = rig.decide()
    client.reply(number)

    quoting = {"content": [{"type": "text", "text": "Used sesame"}]}
    client.ask("tasks/result", taskId="a", reply={"result": quoting})

    assert eventually(lambda: rig.ending(request)["result"]) == "Used [masked]"


def test_cancelling_errors_expiry_and_a_client_that_leaves(rig):
    client = rig.plain("--session", "s-1", *rig.scripted)

    number = client.begin(CALL, **PAY)
    request = rig.pending()
    assert request["execution_context"]["thread_id"] == "s-1"
    client.notify("notifications/cancelled", requestId=number)
    client.ask("ping")
    rig.decide()

    number = client.begin(CALL, name="hang", _meta={"progressToken": 7})
    waits = [client.first(lambda each: "method" in each)["params"] for _ in range(2)]
    assert waits[0]["progress"] < waits[1]["progress"]
    hanging = rig.decide()
    (sent,) = eventually(rig.received)
    assert sent["params"]["name"] == "hang"  # And the cancelled call has not run.
    client.notify("notifications/cancelled", requestId=number)
    assert rig.ending(hanging)["state"] == "needs_operator"
    (cancellation,) = eventually(lambda: rig.received("notifications/cancelled"))
    assert cancellation["params"]["requestId"] == sent["id"]

    failure = {"code": -32602, "message": "No such bill."}
    number = client.begin(CALL, name="pay", arguments={"reply": {"error": failure}})
    failed = rig.decide()
    assert client.reply(number)["error"] == failure
    assert "No such bill." in rig.ending(failed)["tools"][0]["detail"]

    # Another session cannot use the approval that is still waiting.
    other = rig.plain("--session", "s-2", "--expires-in", 1, *rig.scripted)
    assert status_of(other.ask(CALL, **PAY)) == "expired"
    assert client.ask(CALL, **PAY)["result"] == DONE

    number = client.begin(CALL, **PAY)
    rig.pending()
    client.process.stdin.close()
    assert status_of(client.reply(number)) == "pending"
    assert client.process.wait(30) == 0
    client.process.stdin = None
    assert [each["params"]["name"] for each in rig.received()] == ["hang", "pay", "pay"]


def test_an_approval_is_not_used_on_another_server_of_the_same_name(rig):
    rig.plain("--wait", 1, *rig.scripted).ask(CALL, **PAY)
    approved = rig.decide()
    rig.plain(*rig.scripted, "--production").begin(CALL, **PAY)
    assert rig.pending()["id"] != approved["id"]
    assert rig.received() == []


def test_other_credentials_make_another_server():
    from feedback.client.mcp.upstream import Endpoint

    staging, production = (Endpoint("https://shop", {"Authorization": each}) for each in "ab")
    assert staging.identity != production.identity


def test_a_reply_that_is_not_mcp_leaves_the_outcome_unknown():
    from feedback.client.mcp.replies import ending_of

    html = {"code": -32600, "message": "Unexpected content type: text/html"}
    assert ending_of({"error": html})[0] == "unknown"
    assert ending_of({"error": {"code": -32602, "message": "No such order"}})[0] == "error"


def test_the_gateways_own_tools_ask_a_person_and_record_feedback(rig):
    flags = ["--offer", "ask_human", "--offer", "submit_feedback", "--wait", 0.5, *rig.scripted]
    client = rig.plain(*flags)
    pages = [client.ask("tools/list", **cursor)["result"] for cursor in ({}, {"cursor": "2"})]
    assert [tool["name"] for tool in pages[0]["tools"]] == ["pay", "look"]
    assert [tool["name"] for tool in pages[1]["tools"]][-2:] == ["ask_human", "submit_feedback"]

    def ask(question="Which port?", **more):
        return text_of(client.ask(CALL, name="ask_human", arguments={"question": question, **more}))

    assert "PENDING" in ask()
    request = rig.pending()
    assert request["id"] in ask()
    rig.decide("respond", value="8080")
    assert ask() == "8080"
    client = rig.plain(*flags)
    assert ask(request_id=request["id"]) == "8080"
    assert "not of this question" in ask("Another?", request_id=request["id"])
    assert "not valid" in ask("")

    assert "PENDING" in ask(options=["80", "443"])
    rig.decide("respond", value="443")
    assert ask(options=["80", "443"]) == "443"

    said = {"comment": "It is slow.", "tool": "pay"}
    event_id = text_of(client.ask(CALL, name="submit_feedback", arguments=said)).split()[-1][:-1]
    assert rig.desk.agent.ok("GET", f"/feedback/{event_id}")["payload"] == said
    assert rig.received() == []
