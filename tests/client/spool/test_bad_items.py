"""One bad item holds up no other, and none is lost without a word."""

import errno
import json
import os
import random
import threading

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from feedback.client.errors import DeskError, RateLimited, ThreadBusy, Unauthorized, Unavailable
from feedback.client.langgraph import supervise
from feedback.client.resuming.backlog import ThreadBacklog
from feedback.client.resuming.leases import LeasedThread
from feedback.client.resuming.targets import BaseOptions
from feedback.client.spool import sender
from feedback.client.spool.folders import EVENTS, PROVENANCE
from feedback.client.wire.threads import PROTOCOL, ThreadState
from reviews.models import Request
from tests.agents.common import on_thread
from tests.client.spool.lines import Line, down, files, named, refusal, stored
from tests.provenance.samples import SampleRun
from tests.support.waits import eventually

pytestmark = pytest.mark.lengthy

PAUSE = {"title": "Go?", "prompt": 1, "interrupt_id": "i", "fingerprint": "f"}


class Paused:
    """A graph whose every thread waits at one question."""

    options = BaseOptions(name="g")

    def __init__(self, **seen):
        self._seen = {"pauses": [PAUSE]} | seen

    def inspect(self, thread_id):
        return ThreadState.from_input(self._seen)


@pytest.fixture
def line(project):
    return Line(project.agent.secret)


def note(line, thread_id, carried=None, target=None):
    backlog = ThreadBacklog(line.manager._threads, target or Paused())
    backlog.release(backlog.reserve(thread_id, carried))


def test_a_healthy_desk_leaves_nothing_in_the_spool_or_the_log(project, line, spool_dir, caplog):
    assert line.capture("a", "b")
    assert (stored(project), files(spool_dir)) == (["a", "b"], [])
    assert str(spool_dir) not in caplog.text


def test_what_an_erasure_covers_is_dropped_and_not_set_aside(project, line, spool_dir):
    project.admin.ok("POST", "/erasures", {"subject_id": "ann"})
    assert line.capture("late", subject_id="ann", occurred_at="2020-01-01T00:00:00Z")
    assert (stored(project), files(spool_dir)) == ([], [])


def test_a_batch_is_on_disk_while_it_is_sent(line, spool_dir):
    seen = []
    line.fault = lambda request: seen.extend(path.read_text() for path in files(spool_dir))

    line.capture("early")

    assert json.loads(seen[0])[0]["payload"] == {"name": "early"}


@pytest.mark.parametrize("content", [b"", b"[{,", b"[1]", b"\xff\xfe\x00"])
def test_a_damaged_file_is_set_aside(project, line, spool_dir, caplog, content):
    folder = line.sender.spool.made_folder()
    (folder / "0-a-3.events").write_bytes(content)
    (folder / "notes.txt").write_text("Not ours")

    line.capture("whole")

    assert stored(project) == ["whole"]
    assert [path.name for path in files(spool_dir)] == ["0-a-3.events.refused", "notes.txt"]
    assert f"damaged, and is kept as {folder}/0-a-3.events.refused" in caplog.text


def test_a_refused_record_is_set_aside_and_can_be_put_back(project, line, spool_dir, caplog):
    line.sender.add(EVENTS, lambda: [named("a"), named("b", source=None), named("c")])

    assert not line.sender.flush(timeout=30)

    (aside,) = files(spool_dir)
    assert stored(project) == ["a", "c"]
    assert f"refused 1, which are kept as {aside}. source" in caplog.text
    aside.write_text(aside.read_text().replace("null", '"human"'))
    aside.rename(aside.with_suffix(""))
    assert (line.sender.flush(timeout=30), stored(project)) == (True, ["a", "b", "c"])


def test_a_note_that_the_desk_refuses_is_set_aside(project, line, spool_dir):
    note(line, "bad", {"configurable": {"api_key": "sk-" + "a1" * 20}})
    note(line, "good")

    project.agent.pending("good")
    eventually(lambda: [path.suffix for path in files(spool_dir)] == [".refused"])


@pytest.mark.parametrize("status", [500, 503])
def test_a_batch_that_always_fails_is_kept_and_passed(project, line, spool_dir, status):
    failure = refusal(DeskError) if status == 500 else httpx.Response(503)
    line.fault = lambda request: b"poison" in request.content and failure
    line.capture("a", "poison", "b", "c")
    line.capture("later")

    # A 503 says that the desk is away, so there is no sense in halving the batch.
    passed = ["a", "b", "c", "later"] if status == 500 else ["later"]
    eventually(lambda: stored(project) == passed and len(files(spool_dir)) == 1)
    line.fault = None
    eventually(lambda: stored(project) == ["a", "b", "c", "later", "poison"])


@pytest.mark.parametrize("cause", ["refused", "failing"])
def test_a_full_disk_costs_no_file_that_is_there(project, line, spool_dir, monkeypatch, cause):
    line.fault = down
    line.capture("a", "b", **({"source": None} if cause == "refused" else {}))
    before = files(spool_dir)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    line.fault, tried = lambda _: cause == "failing" and refusal(DeskError), len(line.calls)

    eventually(lambda: len(line.calls) > tried + 2 and files(spool_dir) == before)


def test_a_graph_that_cannot_be_looked_at_holds_up_nothing(project, line, monkeypatch, caplog):
    monkeypatch.setattr(sender, "_LONGEST_JOB_SECONDS", 0.5)
    stuck, released = Paused(), threading.Event()
    stuck.inspect = lambda thread_id: released.wait() and ThreadState()
    note(line, "stuck", target=stuck)

    line.capture("after")

    eventually(lambda: stored(project) == ["after"] and "It took more than" in caplog.text)
    released.set()


def test_a_note_is_left_alone_while_its_thread_runs(project, line, spool_dir):
    backlog = ThreadBacklog(line.manager._threads, Paused())
    running, other = backlog.reserve("t", None), Line(project.agent.secret)
    ThreadBacklog(other.manager._threads, Paused())

    other.manager.flush(), line.manager.flush()
    assert line.bodies_sent_to("/threads/lease") + other.bodies_sent_to("/threads/lease") == []

    backlog.release(running)
    project.agent.pending("t")
    eventually(lambda: not files(spool_dir))


def test_a_note_waits_for_a_busy_thread(project, line, spool_dir, caplog):
    thread = {"graph": "g", "thread_id": "t"}
    token = project.agent.ok("POST", "/threads/lease", thread)["token"]
    note(line, "t")
    line.manager.flush()

    project.agent.ok("POST", "/threads/report", thread | {"token": token, "pauses": []})

    project.agent.pending("t")
    assert str(spool_dir) not in caplog.text


def test_a_lease_that_its_report_did_not_give_up_is_not_waited_for(project, line):
    line.fault = lambda request: request.url.path.endswith("/report") and down(request)
    first, second = (LeasedThread(line.manager._threads, "g", "t") for _ in range(2))
    first.lease(timeout=0)
    with pytest.raises(ThreadBusy):
        second.lease(timeout=0)
    with pytest.raises(Unavailable):
        first.report(ThreadState)
    line.fault = None

    second.lease(timeout=0)

    assert len(second.report(lambda: Paused().inspect("t"))) == 1


def test_a_thread_is_reported_once_and_whole_with_what_its_last_run_carried(project, line):
    line.fault = down
    held = [{"role": "user", "text": "Any news?"}]
    target = Paused(pauses=[PAUSE | {"warnings": ["`client` is not kept."]}], held_messages=held)
    for carried in ({"context": {"tenant": "early"}}, {"context": {"tenant": "last"}}, None):
        note(line, "t", carried, target)

    line.fault = None

    project.agent.pending("t")
    lease, (report,) = (
        line.bodies_sent_to("/threads/lease")[-1],
        line.bodies_sent_to("/threads/report"),
    )
    assert (lease["carried"], lease["protocol"]) == ({"context": {"tenant": "last"}}, PROTOCOL)
    assert report["pauses"][0]["warnings"] == ["`client` is not kept."]
    assert report["held_messages"][0]["text"] == "Any news?"


@pytest.mark.filterwarnings("ignore::feedback.client.langgraph.DeskWarning")
def test_a_real_graphs_warning_and_held_message_arrive_through_the_spool(project, line, spool_dir):
    builder = StateGraph(MessagesState).add_node("ask", lambda _: interrupt("Pay?") and {})
    graph = builder.add_edge(START, "ask").compile(InMemorySaver())
    agent = supervise(graph, name="g", manager=line.manager)
    line.fault = down
    agent.invoke({"messages": ["Refund me"]}, on_thread("t", client=threading.Lock()))
    line.fault = None
    eventually(lambda: not files(spool_dir))

    line.fault = lambda request: request.url.path.endswith("/report") and down(request)
    agent.invoke({"messages": ["Any news?"]}, on_thread("t"))
    line.fault = None
    eventually(lambda: not files(spool_dir))

    (request,) = Request.objects.filter(thread__project=project.id)
    assert "client" in str(request.warnings)
    assert "Any news?" in str(request.thread.held_messages)


def test_a_runner_sends_what_is_spooled_after_its_start(project, line):
    ThreadBacklog(line.manager._threads, Paused()).send_in_background(keep_watch=True)
    line.capture("first")

    note(Line(project.agent.secret, fault=down), "t")

    project.agent.pending("t")
    line.sender._keeps_watch = False


@pytest.mark.parametrize("seed", range(3))
def test_everything_arrives_once_through_any_faults(project, spool_dir, seed):
    chance = random.Random(seed)

    def reply_is_lost(request):
        project.agent.request(request.method, request.url.path[7:], content=request.content)
        raise httpx.ReadError("Connection reset")

    refusals = [lambda _, k=kind: refusal(k) for kind in (DeskError, RateLimited, Unauthorized)]
    faults = [down, reply_is_lost, *refusals, *[lambda _: None] * 3]
    lines = [Line(project.agent.secret, fault=lambda r: chance.choice(faults)(r)) for _ in "ab"]
    names, runs = [], []
    for step in range(10):
        line, batch = chance.choice(lines), [f"{step}.{n}" for n in range(chance.randint(1, 4))]
        runs.append(run := SampleRun())
        line.sender.add(PROVENANCE, lambda run=run: [run.execution()])
        line.capture(*batch)
        names += batch

    eventually(lambda: not files(spool_dir))
    assert stored(project) == sorted(names)
    assert all(run.read(project.agent).is_success for run in runs)
