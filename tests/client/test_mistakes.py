"""An agent's developer makes each likely mistake, and is told what to do about it."""

import asyncio
import json
import re
import sqlite3
import sys
import threading
from contextlib import asynccontextmanager, closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db.models.functions import Now
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from feedback.client import (
    Forbidden,
    Misconfigured,
    RateLimited,
    SyncFeedbackManager,
    TooLarge,
    Unauthorized,
    Unavailable,
    connection,
)
from feedback.client.connection import Address, Call, Connection
from feedback.client.frameworks import LANGGRAPH, Target
from feedback.client.langgraph import DeskWarning, supervise
from feedback.client.langgraph.loader import opened
from feedback.client.wire.threads import Lease
from feedback.domain.actors import Permission
from reviews import wakeups
from reviews.models import Thread
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain
from tests.support.processes import free_port
from tests.support.project import api_with

THREAD = on_thread("t")
AGENT = """
from feedback.client.langgraph import supervise
from tests.agents.graphs import asks, chain
agent = supervise(chain(ask=asks("Pay?")), name="g")
"""


def pause(saver=None, **options):
    return supervise(chain(saver, ask=asks("Pay?")), name="g", **options).invoke({}, THREAD)


def sqlite(path):
    return SqliteSaver.from_conn_string(str(path))


class Stranger(BaseHTTPRequestHandler):
    def do_POST(self):
        status, headers, body = self.server.reply
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def stranger():
    """A server that is not the desk."""
    with HTTPServer(("127.0.0.1", 0), Stranger) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.line = Connection(Address(f"http://127.0.0.1:{server.server_port}", "fdk_x"))
        yield server
        server.shutdown()


@pytest.fixture
def nowhere(monkeypatch, tmp_path):
    """Nothing listens at FEEDBACK_URL."""
    monkeypatch.setenv("FEEDBACK_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("FEEDBACK_API_KEY", "fdk_x")
    monkeypatch.setenv("FEEDBACK_SPOOL_DIR", str(tmp_path / "spool"))
    monkeypatch.setattr(connection, "retry_pauses", lambda count: ())
    yield
    for note in tmp_path.rglob("*.threads-*"):  # Or this process would go on trying to report it.
        note.unlink(missing_ok=True)


@pytest.mark.parametrize(
    "url", ["localhost:8000", "127.0.0.1:8000", "http://", "http://127.0.0.1:80a", "http://[::1"]
)
def test_an_address_that_is_none(url):
    with pytest.raises(Misconfigured, match=r"FEEDBACK_URL must be .* such as http://127"):
        pause(manager=SyncFeedbackManager(url, "fdk_x"))


@pytest.mark.parametrize("ending", ["/", "/api/v1", "/api/v1/"])
def test_the_address_of_the_api_does_for_the_desks(ending):
    assert Address.resolve(f"http://127.0.0.1:1{ending}", "fdk_x").url == "http://127.0.0.1:1"


def test_nothing_listens_there(nowhere):
    with pytest.warns(DeskWarning, match="Is it running, and is FEEDBACK_URL right"):
        assert "__interrupt__" in pause()


def test_nothing_listens_and_nothing_can_be_spooled(nowhere, tmp_path):
    (tmp_path / "spool").touch()
    with pytest.raises(Unavailable, match=r"is FEEDBACK_URL right.*set FEEDBACK_SPOOL_DIR"):
        pause()


def test_a_user_without_a_home_is_told_of_the_spool_only_when_it_is_needed(nowhere, monkeypatch):
    monkeypatch.delenv("FEEDBACK_SPOOL_DIR")
    monkeypatch.setattr("os.path.expanduser", lambda path: path)
    with pytest.raises(Unavailable, match="set FEEDBACK_SPOOL_DIR"):
        pause()


@pytest.mark.parametrize(
    ("reply", "error", "advice"),
    [
        ((404, {}, "<h1>Not found</h1>"), Misconfigured, "404, and not as Feedback Desk does"),
        ((200, {}, "<h1>Welcome</h1>"), Misconfigured, "Set FEEDBACK_URL"),
        ((200, {"Content-Type": "application/json"}, "{}"), Misconfigured, "Set FEEDBACK_URL"),
        (
            (
                404,
                {"Content-Type": "application/problem+json"},
                json.dumps({"type": "about:blank"}),
            ),
            Misconfigured,
            "Set FEEDBACK_URL",
        ),
        (
            (308, {"Location": "https://127.0.0.1/api/v1/threads/lease"}, ""),
            Misconfigured,
            r"a redirect to https://127.0.0.1\. Set FEEDBACK_URL",
        ),
        ((413, {}, "Too large"), TooLarge, "answered 413"),
        ((429, {}, "Slow down"), RateLimited, "answered 429"),
        ((502, {}, "Bad gateway"), Unavailable, "answered 502"),
    ],
)
def test_another_server_or_a_proxy_answers(stranger, reply, error, advice):
    stranger.reply = reply
    with pytest.raises(error, match=advice):
        stranger.line.send(Call("POST", "/threads/lease", Lease.from_reply, tries=1))


def test_no_key(monkeypatch):
    monkeypatch.delenv("FEEDBACK_API_KEY", raising=False)
    with pytest.raises(Misconfigured, match=r"export FEEDBACK_API_KEY=\$\(feedback-desk createkey"):
        pause()


def test_a_wrong_key(real):
    real._connection._http = api_with("fdk_wrong")
    with pytest.raises(Unauthorized, match=r"createkey.*FEEDBACK_API_KEY.*http://testserver"):
        pause()


def test_a_key_without_the_scope(real, project):
    real._connection._http = project.key([Permission.READ])
    with pytest.raises(Forbidden, match=r"the `write` scope.*createkey --name NAME --scopes"):
        pause()


def test_a_sync_checkpointer_under_ainvoke(real, project, tmp_path):
    with sqlite(tmp_path / "agent.db") as saver:
        agent = supervise(chain(saver, ask=asks("Pay?")), name="g")
        with pytest.raises(Misconfigured, match=r"SqliteSaver has no async.*AsyncSqliteSaver"):
            asyncio.run(agent.ainvoke({}, THREAD))

    assert not Thread.objects.filter(project=project.id).exists()


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_relative_path_from_another_folder(desk, tmp_path, monkeypatch, caplog, mode):
    @asynccontextmanager
    async def async_graph():
        async with AsyncSqliteSaver.from_conn_string("agent.db") as saver:
            yield chain(saver, ask=asks("Pay?"))

    def deliver_from(folder, action):
        monkeypatch.chdir(folder)
        with sqlite("agent.db") as saver:
            found = async_graph if mode == "async" else chain(saver, ask=asks("Pay?"))
            with opened(found, name="g") as target:
                desk.resume_with(target)
                return action()

    (elsewhere := tmp_path / "elsewhere").mkdir()
    with sqlite(tmp_path / "agent.db") as saver:
        pause(saver)

    request = deliver_from(elsewhere, desk.approve)

    assert request.delivery.state == "failed"
    assert f"{elsewhere}/agent.db, has no such thread" in request.delivery.cause
    assert "A relative path" in request.delivery.cause
    assert request.delivery.cause in caplog.text
    assert deliver_from(tmp_path, lambda: desk.retry(request)).delivery.run == "finished"


def test_a_checkpointer_with_an_older_thread_of_that_name_files_and_loses_nothing(desk, tmp_path):
    with sqlite(tmp_path / "old.db") as old, sqlite(tmp_path / "new.db") as new:
        chain(old, ask=asks("An old question")).invoke({}, THREAD)
        pause(new)
        with opened(chain(old, ask=asks("Pay?")), name="g") as target:
            desk.resume_with(target)
            request = desk.approve()

        assert (request.delivery.state, desk.pending()) == ("failed", [])
        assert "old.db, has only an older thread of that name" in request.delivery.cause
        with opened(chain(new, ask=asks("Pay?")), name="g") as target:
            desk.resume_with(target)
            assert desk.retry(request).delivery.run == "finished"


def test_a_look_at_an_older_thread_of_that_name_withdraws_nothing(real, project, tmp_path):
    thread = Thread.objects.filter(project=project.id)
    with sqlite(tmp_path / "old.db") as old, opened(chain(old, ask=asks("Old?")), name="g") as g:
        g.driver.graph.invoke({}, THREAD)
        pause()
        real.resume_with(g)
        thread.update(inspect_at=Now())
        real.work()

    assert [request.prompt for request in real.pending()] == ["Pay?"]
    assert "only an older thread" in thread.get().problem


def test_a_worker_is_not_given_a_database_in_memory():
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as memory:
        graph = chain(SqliteSaver(memory), ask=asks("Pay?"))
        with pytest.raises(Misconfigured, match="in memory"), opened(graph, name="g"):
            pass


def test_a_graph_that_nothing_resumes_is_named_once_in_the_desks_log(real, project, caplog):
    pause()
    real.vote(decision="approve")

    wakeups.sweep()
    wakeups.sweep()

    assert caplog.text.count(f"--graph '{project.row.slug}/g=MODULE:ATTR'") == 1


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("\nimport no_such_package", r"mine.py, line 2\): No module named 'no_such_package'. Inst"),
        ("def agent(:", r"SyntaxError: .*\(mine.py, line 1\)"),
        ("import os\nos.environ['NO_SUCH']", r"mine.py, line 2\): KeyError: 'NO_SUCH'"),
        ("raise SystemExit(2)", "It exits when it is loaded. Put that code under"),
        ("graph = 1", "mine.py has nothing named 'agent'"),
        ("agent = 1", "must name a compiled graph.*It is int"),
        ("def agent():\n  raise OSError('pg://a:hunter2@db')", r"line 2\): OSError: pg://a:\[mask"),
        (AGENT, "keeps threads in memory.*Compile it with one that lasts"),
        (
            f"{AGENT}agent.invoke({{}}, {THREAD})",
            r"line 5\): It runs the graph when it is imported",
        ),
    ],
)
def test_a_graph_that_cannot_be_loaded_is_one_line(tmp_path, monkeypatch, source, advice):
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "mine.py").write_text(source)

    with (
        pytest.raises(Misconfigured) as raised,
        Target(LANGGRAPH, f"g={tmp_path}/mine.py:agent").open(),
    ):
        pass

    sys.modules.pop("mine")
    assert re.match(f"Cannot load 'g' from .*{advice}", raised.value.detail)
    assert "\n" not in raised.value.detail
