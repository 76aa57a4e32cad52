"""What `--graph` can name."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import interrupt

from feedback.client import Misconfigured
from feedback.client.langgraph import supervise
from feedback.client.langgraph.loader import opened
from feedback.client.resuming.specs import Spec
from tests.agents.common import on_thread
from tests.agents.graphs import Notes, asks, chain
from tests.agents.shapes import open_async_saver, open_saver
from tests.support.databases import postgres_database


async def ask_async(state):
    await asyncio.sleep(0)
    return {"notes": [interrupt("Pay?")]}


def deliver_through(desk, found, saver):
    supervise(chain(saver, ask=asks("Pay?")), name="g").invoke({"notes": []}, on_thread("t"))
    with opened(found, name="g") as target:
        desk.resume_with(target)
        assert desk.approve().delivery.run == "finished"
    assert chain(saver, ask=asks("Pay?")).get_state(on_thread("t")).values == {"notes": [True]}


@pytest.mark.parametrize("kind", ["graph", "factory", "async factory", "context", "async context"])
def test_a_graph_or_any_kind_of_factory(desk, tmp_path, kind):
    file, closed = str(tmp_path / "agent.sqlite"), []
    with SqliteSaver.from_conn_string(file) as saver:
        graph = chain(saver, ask=asks("Pay?"))

        async def async_factory():
            return supervise(graph, name="g")

        @contextmanager
        def context():
            yield graph
            closed.append(kind)

        @asynccontextmanager
        async def async_context():
            async with AsyncSqliteSaver.from_conn_string(file) as async_saver:
                yield chain(async_saver, ask=ask_async)
            closed.append(kind)

        kinds = {
            "graph": graph,
            "factory": lambda: graph,
            "async factory": async_factory,
            "context": context,
            "async context": async_context,
        }
        deliver_through(desk, kinds[kind], saver)

    assert closed == ([kind] if "context" in kind else [])


@pytest.mark.services
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_checkpointer_on_postgresql(real, monkeypatch, mode):
    @asynccontextmanager
    async def async_graph():
        async with open_async_saver() as async_saver:
            yield chain(async_saver, ask=ask_async)

    with postgres_database() as url, open_saver(postgres_url=url) as saver:
        monkeypatch.setenv("AGENT_DATABASE_URL", url)
        found = async_graph if mode == "async" else chain(saver, ask=asks("Pay?"))
        deliver_through(real, found, saver)


@pytest.mark.parametrize(
    ("found", "advice"),
    [
        (lambda: StateGraph(Notes), "must name a compiled graph.*It is StateGraph"),
        (lambda config: None, "without arguments"),
        (chain(False, ask=asks("?")), "no checkpointer"),
        (supervise(chain(ask=asks("?")), name="other"), "its agent reports as 'other'"),
    ],
)
def test_what_cannot_be_resumed_is_refused_at_the_start(found, advice):
    with pytest.raises(Misconfigured, match=advice), opened(found, name="g"):
        pass


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("refunds=app:agent", (None, "refunds", "app", "agent")),
        ("shop/refunds=src/app.py:graphs.main", ("shop", "refunds", "src/app.py", "graphs.main")),
        (r"g=C:\agents\app.py:agent", (None, "g", r"C:\agents\app.py", "agent")),
    ],
)
def test_the_parts_of_a_spec(text, parts):
    assert Spec.parse(text) == Spec(*parts)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("app:agent", "as in refunds=app:agent"),
        ("g=no_such_module:agent", "There is no module 'no_such_module'"),
        ("g=no_such_file.py:agent", "There is no file"),
        ("g=./src/app:agent", "A path must end in .py"),
        ("g=json:agent", "json/__init__.py has nothing named 'agent'"),
    ],
)
def test_a_spec_that_names_nothing_says_so(text, advice):
    with pytest.raises(Misconfigured, match=advice):
        Spec.parse(text).load()
