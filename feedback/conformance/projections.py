from copy import deepcopy
from typing import Any

import pytest

from feedback.conformance import samples
from feedback.conformance.support import Suite, through_json
from feedback.contracts import Projection

type Signals = list[dict[str, Any]]


class ProjectionSuite(Suite):
    """Give it the fixture `projection` and, if that accepts none of the samples, `signals`."""

    @pytest.fixture
    def signals(self) -> Signals:
        return samples.signals()

    def test_it_has_a_name_and_gives_keys(self, projection: Projection, signals: Signals) -> None:
        assert isinstance(projection.name, str), "`name` must be text"
        assert projection.name, "`name` must not be empty"
        for signal in _accepted(projection, signals):
            assert isinstance(projection.key(signal), str), "`key` must return text"

    def test_its_states_are_json(self, projection: Projection, signals: Signals) -> None:
        states = _folded(projection, signals)
        assert None not in states.values(), "`fold` must return the next state"

    def test_it_changes_neither_state_nor_signal(
        self, projection: Projection, signals: Signals
    ) -> None:
        states: dict[str, Any] = {}
        for signal in _accepted(projection, signals):
            key = projection.key(signal)
            given = states.get(key), signal
            before = deepcopy(given)
            states[key] = projection.fold(*given)
            assert given == before, "`fold` must return a new state, and change nothing"

    def test_a_rebuild_ends_in_the_same_states(
        self, projection: Projection, signals: Signals
    ) -> None:
        first, again = _folded(projection, signals), _folded(projection, signals)
        assert first == again, "`fold` must not use the clock, chance or a memory of its own"

    def test_one_key_does_not_depend_on_another(
        self, projection: Projection, signals: Signals
    ) -> None:
        accepted = _accepted(projection, signals)
        for key, state in _folded(projection, signals).items():
            alone = _folded(projection, [s for s in accepted if projection.key(s) == key])
            assert alone == {key: state}, "all that `fold` remembers must be in the state"


def _accepted(projection: Projection, signals: Signals) -> Signals:
    accepted = [signal for signal in deepcopy(signals) if projection.accepts(signal)]
    assert accepted, "it accepts none of the signals: give the suite a `signals` fixture"
    return accepted


def _folded(projection: Projection, signals: Signals) -> dict[str, Any]:
    """Each state is stored and read back between two signals, as in the desk."""
    states: dict[str, Any] = {}
    for signal in _accepted(projection, signals):
        key = projection.key(signal)
        states[key] = through_json(projection.fold(states.get(key), signal), "A state")
    return states
