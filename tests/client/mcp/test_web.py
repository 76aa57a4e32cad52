"""The gateway's HTTP side, as a client without an SDK meets it."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.client.mcp.rig import ENVELOPE, GREETING, MODERN, text_of
from tests.support.waits import eventually

TOKEN = "a-long-enough-secret"
PAY = {"name": "pay", "arguments": {"amount": 5}}


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def modern(method, meta=None, **params):
    """The arguments of `post` for a request of protocol 2026-07-28."""
    headers = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
    headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
    return {"json": request(method, **params, _meta=ENVELOPE | (meta or {})), "headers": headers}


def session_on(http, url):
    reply = http.post(url, json=request("initialize", **GREETING))
    return {"Mcp-Session-Id": reply.headers["mcp-session-id"]}


def events_in(lines):
    return (json.loads(line[5:]) for line in lines if line.startswith("data:"))


@pytest.fixture
def http():
    with httpx.Client(timeout=60, verify=False) as client:
        yield client


def test_without_a_token_it_refuses_other_hosts_origins_and_shapes(rig, http):
    url = rig.listening("--allow-origin", "https://app.example", *rig.scripted).url
    assert url.startswith("http://127.0.0.1:")
    ping = modern("ping")

    def status(**headers):
        return http.post(url, json=ping["json"], headers=ping["headers"] | headers).status_code

    assert (status(), status(Origin="https://app.example")) == (200, 200)
    assert status(Host="rebound.example") == 421
    assert {status(Origin=each) for each in ("https://x.example", "null", "http://localhost")} == {
        403
    }
    assert status(**{"Content-Type": "text/plain"}) == 400
    assert status(**{"Mcp-Method": "tools/list"}) == 400

    disguised = modern("tools/call", **PAY)
    disguised["headers"]["Mcp-Name"] = "look"
    assert http.post(url, **disguised).json()["error"]["code"] == -32020
    call, session = request("tools/call", **PAY), session_on(http, url)
    assert http.post(url, json=[call], headers=session).status_code == 400
    assert http.post(url, json=call | {"id": None}, headers=session).status_code == 202
    assert http.post(url, json=call).status_code == 400
    assert http.post(url, json=call, headers={"Mcp-Session-Id": "made-up"}).status_code == 404
    assert (
        http.post(url, content="{", headers={"Content-Type": "application/json"}).status_code == 400
    )
    assert http.get(url).status_code == 405
    missing = {"error": {"code": -32601, "message": "Method not found"}}
    assert http.post(url, **modern("acme/none", reply=missing)).status_code == 404

    assert http.delete(url, headers=session).status_code == 200
    assert http.post(url, json=request("ping"), headers=session).status_code == 404
    assert (rig.received(), rig.requests()) == ([], [])


def test_a_token_is_required_and_each_client_has_its_own_session(rig, http):
    gateway = rig.listening(*rig.scripted, FEEDBACK_MCP_TOKEN=TOKEN)
    url = gateway.url
    for wrong in ({}, {"Authorization": "Bearer"}, {"Authorization": f"Bearer {TOKEN}x"}):
        assert http.post(url, json=request("initialize"), headers=wrong).status_code == 401
    http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "gateway.example"})
    assert TOKEN not in http.post(url, **modern("environment")).text

    def session_at_the_desk(amount, headers, meta=None):
        call = {"name": "pay", "arguments": {"amount": amount}}
        body = request("tools/call", **call, _meta={"progressToken": 1} | (meta or {}))
        with http.stream("POST", url, json=body, headers=headers) as reply:
            assert "Waiting" in next(events_in(reply.iter_lines()))["params"]["message"]
        return rig.requests()[-1]["execution_context"].get("thread_id")

    one, two = session_on(http, url), session_on(http, url)
    seen = [session_at_the_desk(n, headers) for n, headers in enumerate((one, one, two))]
    assert seen[0] == seen[1] != seen[2]
    assert one["Mcp-Session-Id"] not in seen
    routing = modern("tools/call", **PAY)["headers"]
    assert session_at_the_desk(3, routing, ENVELOPE) is None
    assert session_at_the_desk(4, routing | {"Feedback-Session": "chat-7"}, ENVELOPE) == "chat-7"

    # Each of those clients has hung up, so an approval alone runs nothing.
    for each in rig.requests():
        rig.desk.reviewer.decide(each)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(http.post, url, **modern("tools/call", **PAY))
        rig.pending()
        assert gateway.stop() == 0
        assert "PENDING" in text_of(waiting.result().json())
    assert rig.received() == []


def test_clients_without_sessions_do_not_get_each_others_messages(rig, http):
    url = rig.listening("--pass", "hang", *rig.scripted).url
    hang = modern("tools/call", {"progressToken": "same"}, name="hang")

    def first_event():
        with http.stream("POST", url, **hang) as reply:
            return next(events_in(reply.iter_lines()))["params"]

    with ThreadPoolExecutor() as pool:
        streams = []
        for count in (1, 2):
            streams.append(pool.submit(first_event))
            eventually(lambda: len(rig.received()) == count)  # noqa: B023
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert http.post(url, json=cancel, headers=hang["headers"]).status_code == 202
        sends = [{"method": "notifications/message", "params": {"data": "Whose?"}}]
        for number, call in enumerate(rig.received()):
            told = {"progressToken": call["params"]["_meta"]["progressToken"], "progress": number}
            sends.append({"method": "notifications/progress", "params": told})
        assert "result" in http.post(url, **modern("acme/new", sends=sends)).json()

        assert [each.result() for each in streams] == [
            {"progressToken": "same", "progress": number} for number in (0, 1)
        ]
    eventually(lambda: len(rig.received("notifications/cancelled")) == 2)


def test_a_client_that_lost_its_connection_gets_the_result_when_it_calls_again(rig, http):
    url = rig.listening(*rig.scripted).url
    os.mkfifo(pipe := rig.folder / "pipe")
    call = request(
        "tools/call", name="pay", arguments={"until": str(pipe)}, _meta={"progressToken": 1}
    )
    with http.stream("POST", url, json=call, headers=session_on(http, url)):
        approved = rig.decide()
        eventually(rig.received)
    session = session_on(http, url)  # By the end of this, the gateway has seen the hang-up.
    pipe.write_text("")
    assert rig.ending(approved)["result"] == "done"

    text = text_of(http.post(url, json=call, headers=session).json())
    assert text.startswith("done\nThis call was already under way")
    assert (len(rig.received()), len(rig.requests())) == (1, 1)
