"""Captured failures and the spool, with a real desk behind a door that can be shut."""

import asyncio
import stat
import threading
import uuid

import httpx
import pytest
from langchain_core.runnables import RunnableLambda

from feedback.client import FeedbackManager, SyncFeedbackManager
from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.spool import folders
from feedback.client.spool.sender import sender_for
from tests.agents.failing import SECRET
from tests.support.door import Door
from tests.support.waits import eventually


@pytest.fixture
def door(served):
    with Door(served.port) as made:
        yield made


@pytest.fixture(autouse=True)
def spooled(tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDBACK_SPOOL_DIR", str(tmp_path / "spool"))
    return lambda: sorted(tmp_path.glob("spool/*/*/*.events"))


@pytest.fixture
def manager(served, door):
    with SyncFeedbackManager(door.url, served.agent.secret) as made:
        yield made
        door.open()


@pytest.fixture
def thread_id():
    return uuid.uuid4().hex


def fail(manager, thread_id, message="Down"):
    def throw(_):
        raise ValueError(message)

    config = {"callbacks": [FeedbackCallbackHandler(manager)], "metadata": {"thread_id": thread_id}}
    with pytest.raises(ValueError, match=message):
        RunnableLambda(throw).invoke(1, config)


def stored(served, thread_id):
    found = served.agent.ok("GET", "/feedback", params={"thread_id": thread_id})["items"]
    return sorted(event["payload"]["error"] for event in found)


def test_a_read_sees_what_was_captured_before_it(served, door, thread_id, spooled):
    manager = FeedbackManager(door.open().url, served.agent.secret)
    for _ in range(3):
        fail(manager, thread_id)

    assert len(asyncio.run(manager.list(thread_id=thread_id))) == 3
    assert spooled() == []


def test_the_agent_goes_on_while_the_desk_hangs(served, manager, door, thread_id, monkeypatch):
    released, send = threading.Event(), httpx.Client.send
    monkeypatch.setattr(httpx.Client, "send", lambda *a, **k: released.wait() and send(*a, **k))
    door.open()

    for message in "abc":
        fail(manager, thread_id, message)
    released.set()

    assert len(manager.list(thread_id=thread_id)) == 3


def test_events_wait_masked_on_disk_and_arrive_when_the_desk_is_back(
    served, manager, door, thread_id, spooled, caplog
):
    fail(manager, thread_id, f"Refused {SECRET}")
    (path,) = eventually(spooled)
    assert SECRET not in path.read_text() + caplog.text
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    door.open()

    eventually(lambda: not spooled())
    assert stored(served, thread_id) == ["Refused [masked]"]


def test_a_full_spool_drops_its_oldest(served, manager, door, thread_id, monkeypatch, caplog):
    monkeypatch.setattr(folders, "MOST_BYTES_ON_DISK", 2 * 4096)
    for message in "abc":
        fail(manager, thread_id, message)
        manager.flush()

    door.open()
    manager.flush()

    assert stored(served, thread_id) == ["b", "c"]
    assert "is full" in caplog.text


def test_with_no_disk_a_bounded_queue_waits_in_memory(
    served, manager, door, thread_id, tmp_path, monkeypatch, caplog
):
    (tmp_path / "spool").write_text("A file, where the folder should be")
    monkeypatch.setattr(folders, "MOST_BYTES_IN_MEMORY", 1)
    for messages in ("ab", "c"):
        with sender_for(manager._threads)._changed:  # So that they share a batch.
            for message in messages:
                fail(manager, thread_id, message)
        manager.flush()

    door.open()
    manager.flush()

    assert stored(served, thread_id) == ["a", "b"]
    assert "since FEEDBACK_SPOOL_DIR cannot be written to" in caplog.text
    assert "Captured failures are dropped" in caplog.text


def test_a_later_process_sends_what_one_and_its_fork_left_at_exit(
    served, manager, door, thread_id, tmp_path, spooled
):
    door.hang()
    variables = {"FEEDBACK_URL": door.url, "FEEDBACK_SPOOL_DIR": tmp_path / "spool"}
    result = served.run("-m", "tests.agents.failing", thread_id, **variables)
    assert (result.returncode, result.stdout) == (0, "carried on\n" * 2), result.stderr
    assert len(spooled()) == 2

    door.open()
    FeedbackCallbackHandler(manager)

    eventually(lambda: not spooled())
    assert stored(served, thread_id) == ["No reply with [masked]"] * 2
