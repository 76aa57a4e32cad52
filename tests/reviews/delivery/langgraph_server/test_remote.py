"""Whom the desk contacts and what it sends. Names are stubbed, and only our servers are called."""

import pytest
from langgraph_sdk import get_sync_client

from feedback.client.errors import Forbidden
from feedback.outbound.addresses import checked_addresses
from reviews.delivery.langgraph_server import remote
from tests.reviews.delivery.langgraph_server.stored import Stored
from tests.support.problems import problem
from tests.support.processes import PYTHON, free_port
from tests.support.waits import eventually

pytestmark = pytest.mark.usefixtures("names")

KEY, PUBLIC = "plain-words-of-a-key", "93.184.216.34"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.2", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1"),
        *("::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"),
    ],
)
def test_a_name_with_one_private_address_is_refused(names, address):
    names["agents.example"] = [PUBLIC, address]

    with pytest.raises(Forbidden, match="FEEDBACK_PRIVATE_HOSTS"):
        checked_addresses("agents.example", 443)


def test_a_public_address_is_allowed_and_gets_a_key_only_over_https(names):
    names["agents.example"] = [PUBLIC]

    assert checked_addresses("agents.example", 443) == [PUBLIC]
    with pytest.raises(Forbidden, match="only over https"):
        checked_addresses("agents.example", 80, secret_in_the_clear=True)


@pytest.mark.parametrize("entry", ["Agents.example", "agents.example:80", "10.0.0.0/8", "10.1.2.3"])
def test_the_operator_allows_a_host_a_port_or_a_network(names, settings, entry):
    names["agents.example"], names["other.example"] = ["10.1.2.3"], ["192.168.1.1"]
    settings.PRIVATE_HOSTS = [entry, "other.example:81"]

    assert checked_addresses("agents.example", 80, secret_in_the_clear=True) == ["10.1.2.3"]
    with pytest.raises(Forbidden):
        checked_addresses("other.example", 80)


def test_an_admin_cannot_store_a_loopback_server_by_default(project, canned):
    response = project.admin.put("/servers/main", json={"url": canned().url})

    assert "FEEDBACK_PRIVATE_HOSTS" in problem(response, 422)["detail"]


def test_each_call_goes_to_the_address_that_was_checked_just_then(project, names, settings, canned):
    server = canned()
    names["agents.example"], settings.PRIVATE_HOSTS = ["127.0.0.1"], ["127.0.0.0/8"]
    stored = Stored(project, f"http://agents.example:{server.server_port}")
    assert stored.scan() is None

    settings.PRIVATE_HOSTS = []

    assert "FEEDBACK_PRIVATE_HOSTS" in stored.scan()
    assert [call["Host"] for call in server.calls] == [f"agents.example:{server.server_port}"] * 2


@pytest.mark.usefixtures("loopback_allowed")
class TestWithAnAllowedServer:
    @pytest.mark.parametrize("key", [None, KEY])
    def test_no_key_or_proxy_comes_from_the_environment(self, project, canned, monkeypatch, key):
        server, proxy = canned(), canned()
        for prefix in ("LANGGRAPH", "LANGSMITH", "LANGCHAIN"):
            monkeypatch.setenv(f"{prefix}_API_KEY", "the-operators-own")
        with get_sync_client(url=server.url) as by_default:
            assert by_default.http.client.headers["x-api-key"] == "the-operators-own"
        stored = Stored(project, server.url, key=key)
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")

        assert stored.scan() is None

        assert ([call["x-api-key"] for call in server.calls], proxy.calls) == ([key] * 2, [])

    def test_a_redirect_is_not_followed(self, project, canned):
        elsewhere = canned()
        server = canned(status=307, Location=f"{elsewhere.url}/threads/search")

        assert "redirects" in Stored(project, server.url, key=KEY).scan()
        assert elsewhere.calls == []

    @pytest.mark.parametrize(
        ("body", "status", "cause"),
        [
            ({"detail": f"No such key: {KEY}"}, 403, "refuses the key (403)"),
            ({"detail": f"Tripped over {KEY}"}, 500, "answered 500: Tripped over [masked]"),
            (b"<html>", 200, "does not answer as a LangGraph Server does"),
            (b"", 200, "does not answer as a LangGraph Server does"),
            ({}, 200, "does not answer as a LangGraph Server does"),
            ([{"thread_id": "\0", "updated_at": "now"}], 200, "does not answer as"),
        ],
    )
    def test_a_bad_reply_is_explained_without_the_key(
        self, project, canned, caplog, body, status, cause
    ):
        stored = Stored(project, canned(body, status).url, key=KEY)

        assert cause in stored.scan()
        assert KEY not in caplog.text

    def test_a_problem_ends_when_the_server_is_back(self, project, canned):
        server = canned(status=503)
        stored = Stored(project, server.url)
        assert "503" in stored.scan()

        server.reply = 200, [], {}

        assert stored.scan() is None

    def test_a_server_that_is_down_is_shown_as_such(self, project):
        Stored(project, f"http://127.0.0.1:{free_port()}").scan()

        (shown,) = project.admin.ok("GET", "/servers")["items"]
        assert "cannot be reached" in shown["problem"]

    def test_a_server_that_never_replies_is_given_up_on(self, project, canned, monkeypatch):
        monkeypatch.setattr(remote, "_REPLY_SECONDS", 0.1)
        server = canned()
        server.may_reply.clear()

        assert "timed out" in Stored(project, server.url).scan()

    def test_a_reply_that_is_too_large_is_cut_off(self, project, canned, monkeypatch):
        monkeypatch.setattr(remote, "_LARGEST_REPLY_BYTES", 10)

        assert "larger than" in Stored(project, canned(b" " * 11).url).scan()


def test_servers_that_hang_hold_up_neither_jobs_nor_another_server(new_desk, canned):
    desk = new_desk(FEEDBACK_PRIVATE_HOSTS="127.0.0.1").serve()
    hanging = canned()
    hanging.may_reply.clear()
    for number in range(10):
        desk.admin.ok("PUT", f"/servers/hanging-{number}", {"url": hanging.url})
    eventually(lambda: len(hanging.calls) == 10)

    desk.admin.ok("PUT", "/servers/well", {"url": canned().url})
    request = desk.agent.file(expires_in=0.1)

    assert desk.agent.fetch(request, wait=30)["state"] == "expired"
    eventually(lambda: desk.admin.ok("GET", "/servers")["items"][-1]["scanned_at"])
    assert not any(each["problem"] for each in desk.admin.ok("GET", "/servers")["items"])


def test_a_desk_without_servers_imports_nothing_for_them(new_desk):
    desk = new_desk()
    command = (PYTHON, "-X", "importtime", "manage.py", "serve", "--port", desk.port)
    server = desk.spawn(*command).wait_for_output("is running")

    assert desk.admin.ok("GET", "/servers")["items"] == []
    assert desk.agent.fetch(desk.agent.file(expires_in=0.1), wait=30)["state"] == "expired"

    imported = {line.rpartition("|")[2].strip() for line in server.output.splitlines()}
    assert "reviews.delivery.langgraph_server.wakeups" in imported
    assert not imported & {"langgraph_sdk", "langgraph", "langchain_core"}
