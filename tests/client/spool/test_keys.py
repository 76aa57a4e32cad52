"""What was spooled follows its key through rotations, and goes to nobody else."""

import logging
import runpy
from datetime import timedelta
from pathlib import Path

import pytest

from feedback.access.actions.keys import end_overlap, rotate_key
from feedback.access.queries import key_with_secret
from feedback.client.errors import Forbidden, NotFound
from feedback.client.langgraph import DeskWarning, supervise
from feedback.client.spool.folders import PROVENANCE
from feedback.client.wire.keys import fingerprint_of_secret
from tests.agents.common import on_thread
from tests.agents.graphs import asks, chain
from tests.client.spool.lines import Line, down, files, refusal, stored
from tests.provenance.samples import SampleRun
from tests.support.project import api_with
from tests.support.waits import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*threads in memory")


def rotated(project, secret, hours=0):
    key_id = key_with_secret(secret).id
    return rotate_key(key_id, overlap=timedelta(hours=hours), actor=project.operator)[1]


def spool_one_of_each(secret, graph):
    line, run = Line(secret, fault=down), SampleRun()
    with pytest.warns(DeskWarning, match="reported later"):
        supervise(graph, name="g", manager=line.manager).invoke({}, on_thread("early"))
    line.sender.add(PROVENANCE, lambda: [run.execution()])
    assert not line.capture("failure")
    return run


def run_later(line, graph):
    supervise(graph, name="g", manager=line.manager).invoke({}, on_thread("later"))
    line.manager.flush()


def threads_of(project):
    return sorted(r["execution_context"]["thread_id"] for r in project.admin.requests())


def test_the_newest_secret_sends_what_one_from_two_rotations_ago_spooled(project, spool_dir):
    graph = chain(ask=asks("Pay?"))
    run = spool_one_of_each(project.agent.secret, graph)
    newest = rotated(project, rotated(project, project.agent.secret), hours=1)
    end_overlap(key_with_secret(newest).id, actor=project.operator)

    run_later(Line(newest), graph)

    eventually(lambda: not files(spool_dir))
    assert (stored(project), threads_of(project)) == (["failure"], ["early", "later"])
    assert run.read(project.admin).is_success


@pytest.mark.parametrize("other", ["agent", "project", "desk"])
def test_it_is_never_sent_as_anothers(project, other_project, spool_dir, other):
    graph, secret = chain(ask=asks("Pay?")), project.agent.secret
    spool_one_of_each(secret, graph)
    spooled = files(spool_dir)
    line = {
        "agent": lambda: Line(project.key().secret),
        "project": lambda: Line(other_project.agent.secret),
        "desk": lambda: Line(secret, url="http://testserver/copy", fault=lambda _: refusal()),
    }[other]()

    line.capture("own")
    if other != "desk":
        run_later(line, graph)

    assert len(spooled) == 3
    assert set(spooled) <= set(files(spool_dir))
    assert not any(word in str(line.calls) for word in ("early", "failure", "/provenance"))
    assert "own" in str(line.calls)


def test_the_desk_is_asked_about_a_strangers_folder_once(project, other_project, monkeypatch):
    monkeypatch.setattr("feedback.client.connection.PROBE_AFTER_SECONDS", 60)
    Line(other_project.agent.secret, fault=down).capture("theirs")
    line = Line(project.agent.secret)

    assert all([line.capture("a"), line.capture("b")])

    assert len(line.bodies_sent_to("/key")) == 1


def test_a_desk_without_that_route_still_gets_the_secrets_own(project, other_project):
    Line(other_project.agent.secret, fault=down).capture("theirs")
    line = Line(project.agent.secret, fault=lambda r: r.method == "GET" and refusal(NotFound))

    assert line.capture("ours")
    assert stored(project) == ["ours"]


def test_a_401_keeps_failures_for_the_new_secret_and_is_said_once(project, spool_dir, caplog):
    line, new = Line(project.agent.secret), rotated(project, project.agent.secret)

    assert not any([line.capture(name) for name in "abc"])  # noqa: C419 - try each

    (said,) = [r for r in caplog.records if str(spool_dir) in r.message]
    assert said.levelno == logging.ERROR
    assert all(part in said.message for part in ("wrong or revoked", "FEEDBACK_API_KEY", "kept"))
    Line(new).manager.flush()
    eventually(lambda: stored(project) == ["a", "b", "c"] and not files(spool_dir))


def test_a_403_keeps_failures_and_is_said_once_while_other_things_pass(project, spool_dir, caplog):
    line = Line(project.agent.secret, fault=lambda r: "batch" in r.url.path and refusal(Forbidden))
    line.capture("a"), line.capture("b")
    line.sender.add(PROVENANCE, lambda: [SampleRun().execution()])

    assert line.sender.flush(PROVENANCE, timeout=30)
    eventually(lambda: len(line.bodies_sent_to("/feedback/batch")) > 5)
    assert caplog.text.count(f"Captured failures are kept in {spool_dir}") == 1

    line.fault = None
    eventually(lambda: stored(project) == ["a", "b"])


def test_a_replaced_keys_files_can_be_handed_to_the_new_key(
    project, spool_dir, monkeypatch, capsys
):
    Line("fdk_revoked").capture("orphan")
    monkeypatch.setenv("FEEDBACK_URL", "http://testserver")
    monkeypatch.setenv("FEEDBACK_API_KEY", project.agent.secret)
    runpy.run_module("feedback.client.spool")

    (path,) = files(spool_dir)
    path.rename(Path(capsys.readouterr().out.strip(), path.name))

    assert [each.payload for each in Line(project.agent.secret).manager.list()] == [
        {"name": "orphan"}
    ]


def test_a_key_is_told_of_its_own_secrets_only(project):
    first, _ = project.agent.secret, project.key()
    second = rotated(project, first)

    told = api_with(second).ok("GET", "/key")["fingerprints"]

    assert told == sorted(map(fingerprint_of_secret, (first, second)))
    assert api_with(first).get("/key").status_code == 401
