"""The bound on how many values a body holds."""

import pytest

from feedback.client.batches import send_batches
from feedback.client.errors import TooLarge
from feedback.site.api import routes
from tests.support.problems import problem
from tests.support.samples import event
from tests.support.stand_ins import RealDesk


@pytest.fixture(autouse=True)
def _low_bound(monkeypatch):
    monkeypatch.setattr(routes, "MOST_VALUES", 50)
    monkeypatch.setattr(routes, "_SLICE", 7)


@pytest.mark.parametrize("text", ["{[," * 100, '",' * 100, '\\",' * 100, ",\\" * 100])
def test_what_is_inside_a_string_does_not_count_and_hides_nothing(project, text):
    assert project.agent.ok("POST", "/feedback", event(payload={"a": text}))["payload"]["a"] == text
    response = project.agent.post("/feedback", json=event(payload={"a": text, "b": [0] * 50}))
    assert "at most 50 JSON values" in problem(response, 413)["detail"]


def test_the_client_splits_a_batch_that_holds_too_many(project):
    bodies = [event(payload={"a": [0] * size}) for size in (30, 30, 60, 30)]
    outcomes = send_batches(RealDesk(project), bodies)
    assert [isinstance(outcome, TooLarge) for outcome in outcomes] == [False, False, True, False]
    assert len(project.agent.ok("GET", "/feedback")["items"]) == 3
