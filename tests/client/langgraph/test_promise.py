"""What runs is what was approved, on generated programs. `PROMISE_SEEDS=100:900` tries others."""

import os

import pytest

from feedback.client import connection
from tests.client.langgraph.trial import Trial
from tests.support.stand_ins import PatientFakeDesk, PatientRealDesk

SEEDS = range(*map(int, os.environ.get("PROMISE_SEEDS", "0:60").split(":")))


def keeps_the_promise(seed, desk, folder):
    trial = Trial(seed, desk, folder)
    try:
        faults = trial.run()
    except Exception as error:
        error.add_note(trial.describe())
        raise
    if faults:
        pytest.fail(trial.describe(), pytrace=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_only_what_was_approved_runs(seed, tmp_path):
    with PatientFakeDesk() as desk:
        keeps_the_promise(seed, desk, tmp_path)


@pytest.mark.parametrize("seed", SEEDS[::10])
def test_the_real_desk_keeps_the_same_promise(seed, project, tmp_path, monkeypatch):
    desk = PatientRealDesk(project)
    monkeypatch.setattr(connection, "fake_desks", [desk])
    keeps_the_promise(seed, desk, tmp_path)
