from itertools import pairwise

import pytest

from feedback.client.errors import IllegalMove
from feedback.client.wire.events import FeedbackStatus
from feedback.domain.lifecycle import MOVES, is_change, path_to
from tests.support.problems import log_length, problem
from tests.support.samples import event

ALLOWED = {
    "received": {"acknowledged", "rejected", "cancelled", "expired"},
    "acknowledged": {"handled", "rejected", "cancelled", "expired"},
    "handled": {"resolved", "rejected", "cancelled"},
    "resolved": set(),
    "rejected": set(),
    "cancelled": set(),
    "expired": set(),
}
ROUTE_TO = {
    "received": [],
    "acknowledged": ["acknowledge"],
    "handled": ["acknowledge", "handle"],
    "resolved": ["acknowledge", "handle", "resolve"],
    "rejected": ["reject"],
    "cancelled": ["cancel"],
    "expired": ["expire"],
}


@pytest.mark.parametrize("wanted", FeedbackStatus)
@pytest.mark.parametrize("current", FeedbackStatus)
def test_each_pair_of_statuses_follows_the_table(current, wanted):
    if wanted == current or wanted in ALLOWED[current]:
        assert is_change(current, wanted) == (wanted != current)
    else:
        with pytest.raises(IllegalMove, match=f"{current} cannot become {wanted}"):
            is_change(current, wanted)


@pytest.mark.parametrize("current", ALLOWED)
def test_the_api_follows_the_table_and_a_refused_move_changes_nothing(project, current):
    agent = project.agent
    for wanted in ALLOWED.keys() - {"received"}:
        path = f"/feedback/{agent.ok('POST', '/feedback', event())['feedback_id']}"
        for verb in ROUTE_TO[current]:
            agent.ok("POST", f"{path}/{verb}", {"resolution": "first"})
        before, length = agent.ok("GET", path), log_length(project)

        response = agent.post(f"{path}/{ROUTE_TO[wanted][-1]}", json={"resolution": "second"})

        after = agent.ok("GET", path)
        if wanted in ALLOWED[current]:
            assert response.json() == after
            assert (after["status"], after["resolution"]) == (wanted, "second")
            continue
        assert (after, log_length(project)) == (before, length)
        if wanted == current:
            assert response.json() == before
        else:
            refusal = problem(response, 409, "illegal-move")
            assert (refusal["current"], refusal["wanted"]) == (current, wanted)


@pytest.mark.parametrize("status", MOVES)
def test_the_way_to_a_status_takes_only_allowed_moves(status):
    way = path_to(status)
    assert (way[0], way[-1]) == ("received", status)
    assert all(wanted in MOVES[current] for current, wanted in pairwise(way))
