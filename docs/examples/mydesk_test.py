"""The conformance suites on the extensions in `mydesk`. Run `pytest mydesk_test.py`."""

import sqlite3
from contextlib import closing

import httpx
import pytest
from mydesk.bus import Archive
from mydesk.channel import Pager
from mydesk.handler import OpenTicket
from mydesk.projection import SlowestReaction

from feedback.client.wire.entries import LogEntry
from feedback.conformance import BusSuite, ChannelSuite, HandlerSuite, ProjectionSuite


class TestOpenTicket(HandlerSuite):
    @pytest.fixture
    def handler(self, tmp_path):
        return OpenTicket(tmp_path / "tickets.sqlite3")

    @pytest.fixture
    def effects(self, handler):
        def tickets():
            with closing(sqlite3.connect(handler.database)) as database:
                return database.execute("SELECT * FROM ticket").fetchall()

        return tickets


class TestSlowestReaction(ProjectionSuite):
    @pytest.fixture
    def projection(self):
        return SlowestReaction()


class TestArchive(BusSuite):
    @pytest.fixture
    def bus(self, tmp_path):
        return Archive(tmp_path)

    @pytest.fixture
    def received(self, tmp_path):
        def entries(project):
            lines = (tmp_path / f"{project}.jsonl").read_bytes().splitlines()
            return [LogEntry.model_validate_json(line) for line in lines]

        return entries

    @pytest.fixture
    def broken_bus(self, tmp_path):
        return Archive(tmp_path / "missing")


class TestPager(ChannelSuite):
    @pytest.fixture
    def received(self, monkeypatch):
        pages = []

        def post(url, json, timeout):
            pages.append(str(json))
            return httpx.Response(503 if "down" in url else 202)

        monkeypatch.setattr(httpx, "post", post)
        return lambda: pages

    @pytest.fixture
    def channel(self, received):
        return Pager("https://pager.example/pages")

    @pytest.fixture
    def broken_channel(self, received):
        return Pager("https://down.example/pages")
