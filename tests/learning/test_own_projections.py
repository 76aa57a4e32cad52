import pytest

from feedback.learning.models import State
from feedback.learning.projections import custom
from feedback.log.verify import rebuild
from feedback.records.erasure.actions import erase_events
from feedback.work.models import Job
from tests.learning.folds import Reasons
from tests.learning.samples import listed, send, work
from tests.support.problems import problem


@pytest.fixture(autouse=True)
def _configured(settings, monkeypatch):
    settings.PROJECTIONS = ["tests.learning.folds.Reasons"]
    monkeypatch.setattr(custom, "SIGNALS_PER_CHUNK", 2)


def reject(project, *reasons, **fields):
    return [send(project, "reject", payload={"reason": reason}, **fields) for reason in reasons]


def states(project, **params):
    return {row["key"]: row["state"] for row in listed(project, "/projections/reasons", **params)}


def test_signals_are_folded_once_from_the_outbox(project, other_project):
    reject(project, "a", "b", "c")
    send(project)
    assert Job.objects.filter(project=project.id, kind=custom.FOLD_JOB).count() == 1
    work(project)
    reject(project, "d", producer="other")
    assert not listed(project, "/projections")[0]["is_current"]
    work(project)
    Job.objects.filter(project=project.id).update(state=Job.State.PENDING)
    work(project)
    assert states(project) == {"writer": ["a", "b", "c"], "other": ["d"]}
    assert listed(project, "/projections")[0]["is_current"]
    rebuild(project.row)
    assert states(project, key="writer") == {"writer": ["a", "b", "c"]}
    assert states(other_project) == {}
    problem(project.dashboard.get("/projections/nothing"), 404)


def test_a_retraction_rebuilds_and_readers_see_the_old_states_until_then(project, monkeypatch):
    first, *_ = reject(project, "a", "b", "c", "d")
    work(project)
    send(project, correction_of=first["id"])
    seen, fold = [], Reasons.fold
    monkeypatch.setattr(Reasons, "fold", lambda *args: seen.append(states(project)) or fold(*args))
    work(project)
    assert seen == [{"writer": ["a", "b", "c", "d"]}] * 3
    assert states(project) == {"writer": ["b", "c", "d"]}


def test_an_erasure_deletes_states_at_once_and_voids_a_fold_under_way(project, monkeypatch):
    reject(project, "a")
    work(project)
    (private,), fold = reject(project, "private"), Reasons.fold

    def erase_meanwhile(self, state, signal):
        if signal["id"] == private["id"]:
            erase_events([private["id"]], actor=project.operator)
            assert not State.objects.filter(checkpoint__project=project.id)
            problem(project.dashboard.get("/projections/reasons"), 503)
        return fold(self, state, signal)

    monkeypatch.setattr(Reasons, "fold", erase_meanwhile)
    work(project)
    assert [row.state for row in State.objects.filter(checkpoint__project=project.id)] == [["a"]]
    assert states(project) == {"writer": ["a"]}


def test_a_fold_that_raises_stops_at_its_signal_and_says_so(project):
    reject(project, "a")
    work(project)
    without_a_reason = send(project, "reject")
    work(project)
    (status,) = listed(project, "/projections")
    assert f"{without_a_reason['id']} with KeyError" in status["error"]
    reject(project, "b", correction_of=without_a_reason["id"])
    work(project, even_early=True)
    assert states(project) == {"writer": ["a", "b"]}
    assert listed(project, "/projections")[0]["error"] is None
