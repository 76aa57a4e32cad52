"""A desk that is away loses no provenance."""

import pytest

from feedback.client.connection import Address, Connection
from feedback.client.errors import Unavailable
from feedback.client.resuming import HttpThreads
from feedback.client.xai import recorder_for, shelf, shipping
from tests.agents.graphs import chain
from tests.provenance.samples import decides
from tests.support.reviewing import RealDesk
from tests.support.waiting import eventually


class Away(Connection):
    """The desk of this process, behind a network that a test can cut."""

    def __init__(self, project):
        super().__init__(Address("http://testserver", project.agent.secret))
        self._desk, self.is_down = RealDesk(project), True

    def send(self, call):
        if self.is_down:
            raise Unavailable("The network is down.")
        return self._desk.send(call)


@pytest.fixture
def line(project, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDBACK_SPOOL_DIR", str(tmp_path / "spool"))
    made = Away(project)
    yield made
    made.is_down = False
    shipping.flush([HttpThreads(made)])


def run_once(runtime):
    with runtime.collect_runs() as runs:
        runtime.instrument(chain(False, weigh=decides(runtime, "Refund"))).invoke({"notes": []})
    return f"/provenance/runs/{runs[0].run_id}"


@pytest.mark.parametrize("has_disk", [True, False])
def test_runs_arrive_by_themselves_once_the_desk_is_back(
    project, runtime, line, tmp_path, has_disk
):
    if not has_disk:
        (tmp_path / "spool").touch()
    recorder, path = recorder_for(runtime, lambda: line), run_once(runtime)
    assert not recorder.flush()
    assert len(list(tmp_path.rglob("*.json"))) == has_disk
    line.is_down = False
    eventually(lambda: project.agent.get(path).is_success)
    assert recorder.flush()
    assert list(tmp_path.rglob("*.json")) == []


def test_a_full_spool_and_a_damaged_file_are_reported(
    project, runtime, line, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(shelf, "MOST_BYTES_ON_DISK", 1)
    recorder, first = recorder_for(runtime, lambda: line), run_once(runtime)
    recorder.flush()
    second = run_once(runtime)
    recorder.flush()
    (next(tmp_path.rglob("*.json")).parent / "0-cut.json").write_text("[{")
    line.is_down = False
    assert recorder.flush()
    assert [project.agent.get(path).status_code for path in (first, second)] == [200, 404]
    assert all(said in caplog.text for said in ("the spool is full", "is damaged"))
