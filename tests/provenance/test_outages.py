"""A desk that is away loses no provenance."""

import pytest

from feedback.client.connection import Address, Connection
from feedback.client.errors import Unavailable
from feedback.client.spool import folders, sender
from feedback.client.threads import HttpThreads
from feedback.client.xai.collector import recorder_for
from tests.agents.graphs import chain
from tests.provenance.samples import decides
from tests.support.stand_ins import RealDesk
from tests.support.waits import eventually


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
    sender.flush([HttpThreads(made)])
    made.is_down = True  # Its sender outlives the test's database.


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
    assert len(list(tmp_path.rglob("*.provenance"))) == has_disk
    line.is_down = False
    eventually(lambda: project.agent.get(path).is_success)
    assert recorder.flush()
    assert list(tmp_path.rglob("*.provenance")) == []


def test_a_full_spool_drops_its_oldest_and_says_so(project, runtime, line, monkeypatch, caplog):
    monkeypatch.setattr(folders, "MOST_BYTES_ON_DISK", 1)
    recorder, first = recorder_for(runtime, lambda: line), run_once(runtime)
    recorder.flush()
    second = run_once(runtime)
    recorder.flush()
    line.is_down = False
    assert recorder.flush()
    assert [project.agent.get(path).status_code for path in (first, second)] == [404, 200]
    assert "is full" in caplog.text
