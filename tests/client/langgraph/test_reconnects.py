"""A resumer outlives its checkpointer's connection."""

import sqlite3
from contextlib import closing, contextmanager

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from feedback.client.langgraph import supervise
from feedback.client.langgraph.loader import load
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain


class Factory:
    def __init__(self, folder):
        self.file, self.connections, self.closed = folder / "agent.sqlite", [], []
        self.is_away, self.meanwhile = False, lambda: None

    @contextmanager
    def open(self):
        if self.is_away:
            raise ConnectionError("The database is not back yet.")
        with closing(sqlite3.connect(self.file, check_same_thread=False)) as connection:
            self.connections.append(connection)
            yield chain(SqliteSaver(connection), ask=asks("Pay?"), act=lambda _: self.meanwhile())
        self.closed.append(connection)


@pytest.fixture
def factory(desk, tmp_path):
    with Factory(tmp_path).open() as graph:
        supervise(graph, name="g").invoke({"notes": []}, on_thread("t"))
    return Factory(tmp_path)


def fails_to_read(target):
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        target.inspect("t")


def test_a_factory_is_called_again_once_its_database_is_back(desk, factory):
    with load(factory.open, name="g") as target:
        factory.connections[0].close()
        factory.is_away = True
        fails_to_read(target)
        factory.is_away = False
        fails_to_read(target)

        desk.resume_with(target)
        assert desk.approve().delivery.run == "finished"
        assert factory.closed == factory.connections[:1]
    assert factory.closed == factory.connections
    assert len(factory.connections) == 2


def test_an_error_that_is_not_the_checkpointers_opens_nothing(factory, monkeypatch):
    monkeypatch.setattr("feedback.client.langgraph.resumable.inspect_thread", lambda *_: 1 / 0)
    with load(factory.open, name="g") as target, pytest.raises(ZeroDivisionError):
        target.inspect("t")
    assert len(factory.connections) == 1


def test_the_old_graph_is_not_closed_under_a_run(desk, factory):
    seen = []

    def lose_the_connection():
        factory.connections[0].close()
        fails_to_read(target)
        seen.append((len(factory.connections), len(factory.closed)))

    factory.meanwhile = lose_the_connection
    with load(factory.open, name="g") as target:
        desk.resume_with(target)
        assert desk.approve().delivery.state == "failed"
        assert (seen, len(factory.closed)) == ([(2, 0)], 1)
