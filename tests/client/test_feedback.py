"""Events through the managers, on a real desk and on `FakeDesk`."""

import asyncio
import inspect
import uuid
from datetime import UTC, datetime
from functools import partial
from itertools import product

import pytest

from feedback.client import (
    Conflict,
    FeedbackCategory,
    FeedbackManager,
    FeedbackQuery,
    FeedbackSource,
    FeedbackStatus,
    FeedbackSubmission,
    FeedbackTarget,
    FeedbackTargetType,
    Forbidden,
    IllegalMove,
    Invalid,
    NotFound,
    SyncFeedbackManager,
    Unavailable,
)
from feedback.client.wire import limits
from feedback.client.wire.events import MOVE_VERBS
from tests.support.races import race
from tests.support.samples import event

METHODS = {
    "acknowledged": "acknowledge",
    "handled": "mark_handled",
    "resolved": "resolve",
    "rejected": "reject",
    "cancelled": "cancel",
    "expired": "expire",
}
ALLOWED = {
    "received": {"acknowledged", "rejected", "cancelled", "expired"},
    "acknowledged": {"handled", "rejected", "cancelled", "expired"},
    "handled": {"resolved", "rejected", "cancelled"},
}
WAYS = {
    "received": [],
    "handled": ["acknowledged", "handled"],
    "resolved": ["acknowledged", "handled", "resolved"],
}


def event_that_is(manager, status):
    made = manager.submit(**event())
    for step in WAYS.get(status, [status]):
        made = getattr(manager, METHODS[step])(made.feedback_id)
    return made


def test_a_correction_goes_from_submitted_to_resolved(desk):
    async def story():
        async with FeedbackManager() as manager:
            made = await manager.submit(
                source=FeedbackSource.HUMAN,
                category=FeedbackCategory.CORRECTION,
                target=FeedbackTarget(type=FeedbackTargetType.GENERATION, id="g-1"),
                payload={"corrected_text": "Canberra"},
            )
            return [
                made,
                await manager.acknowledge(made.feedback_id),
                await manager.mark_handled(str(made.feedback_id)),
                await manager.resolve(
                    made.feedback_id, resolution={"by": "kim", "token": "hunter2"}
                ),
                await manager.get(made.feedback_id),
            ]

    *steps, stored = asyncio.run(story())

    assert [step.status for step in steps] == ["received", "acknowledged", "handled", "resolved"]
    assert [stored] == steps[-1:] == desk.events
    assert stored.metadata["resolution"] == stored.resolution == {"by": "kim", "token": "[masked]"}


def test_every_pair_of_statuses_behaves_as_the_table_says(desk):
    manager = desk.manager
    for current in FeedbackStatus:
        stays = event_that_is(manager, current)
        for wanted, method in METHODS.items():
            details = {} if wanted in {"acknowledged", "handled"} else {"resolution": "Why"}
            move = partial(getattr(manager, method), **details)
            if wanted in ALLOWED.get(current, ()):
                moved = move(event_that_is(manager, current).feedback_id)
                assert (moved.status, moved.resolution) == (wanted, details.get("resolution"))
            elif wanted == current:
                assert move(stays.feedback_id) == stays
            else:
                with pytest.raises(IllegalMove) as raised:
                    move(stays.feedback_id)
                assert raised.value.extensions == {"current": current, "wanted": wanted}
        assert manager.get(stays.feedback_id) == stays


def test_every_pair_of_statuses_has_its_http_status(real):
    for current, (wanted, verb) in product(FeedbackStatus, MOVE_VERBS.items()):
        path = f"/feedback/{event_that_is(real.manager, current).feedback_id}/{verb}"
        is_allowed = wanted == current or wanted in ALLOWED.get(current, ())
        assert real.project.agent.post(path).status_code == (200 if is_allowed else 409)


@pytest.mark.parametrize("start", ALLOWED)
def test_racing_moves_leave_one_legal_history(desk, start):
    manager = desk.manager
    feedback_id = event_that_is(manager, start).feedback_id

    def attempt(method):
        try:
            return getattr(manager, method)(feedback_id).status
        except IllegalMove:
            return None

    granted = set(race(partial(attempt, method) for method in [*METHODS.values()] * 2)) - {None}

    _, *moves = (entry.data for entry in manager.stream("feedback.*", timeout=0))
    statuses = ["received", *(move["status"] for move in moves)]
    assert [move["previous_status"] for move in moves] == statuses[:-1]
    assert all(move["status"] in ALLOWED[move["previous_status"]] for move in moves)
    assert granted - set(ALLOWED) == {statuses[-1]} == {manager.get(feedback_id).status}


def test_the_same_event_from_another_run_is_a_repeat(desk):
    for run_id in "ab":
        desk.manager.submit(**event(idempotency_key="k", provenance={"run_id": run_id}))

    assert [each.provenance.run_id for each in desk.events] == ["a"]


def test_errors_are_typed(desk):
    manager = desk.manager
    manager.submit(**event(idempotency_key="k"))
    with pytest.raises(Conflict, match="idempotency_key"):
        manager.submit(**event(idempotency_key="k", payload={"stars": 1}))
    with pytest.raises(Conflict, match="follows its decision"):
        manager.cancel(manager.ask("Go?", None, timeout=0).feedback_id)
    for unknown in (uuid.uuid4(), "../requests"):
        assert manager.get(unknown) is None
        with pytest.raises(NotFound):
            manager.acknowledge(unknown)
    with pytest.raises(Invalid, match="sorce: is not a known field"):
        manager.query(sorce="human")
    with pytest.raises(Invalid, match="resolution"):
        manager.resolve(uuid.uuid4(), resolution=[1])


def test_a_key_that_may_not_write_is_forbidden(served):
    with pytest.raises(Forbidden, match="write"):
        SyncFeedbackManager(served.url, served.auditor.secret).submit(**event())


def test_events_are_found_by_each_field_and_in_pages(desk):
    manager, noon = desk.manager, datetime(2020, 1, 1, 12, tzinfo=UTC)
    first = manager.submit(**event(payload={"said": "Too Slow"}, occurred_at=noon))
    second = manager.submit(**event(source="tool", execution_context={"thread_id": "t"}))
    third = manager.submit(**event(target={"type": "node", "id": "n"}, subject_id="kim"))
    third = manager.reject(third.feedback_id, reason="Twice", resolution="duplicate")

    for filters, expected in [
        ({}, [third, second, first]),
        ({"order": "oldest", "limit": 2}, [first, second]),
        ({"source": FeedbackSource.TOOL}, [second]),
        ({"correlation_id": "t", "thread_id": "t"}, [second]),
        ({"target_type": "node", "target_id": "n", "subject_id": "kim"}, [third]),
        ({"status": FeedbackStatus.REJECTED}, [third]),
        ({"status": ["received", "handled"]}, [second, first]),
        ({"text": "too slow"}, [first]),
        ({"text": " TÖO  slo "}, [first]),
        ({"text": '":"'}, []),
        ({"source": "Tool"}, [second]),
        ({"text": "duplicate"}, [third]),
        ({"occurred_before": first.created_at}, [first]),
        ({"created_after": second.created_at}, [third, second]),
        ({"category": "failure"}, []),
    ]:
        assert manager.query(FeedbackQuery(**filters)) == expected, filters
        assert manager.list(**filters) == expected, filters
    page = manager.query(limit=2)
    last = manager.query(limit=2, cursor=page.next_cursor)
    assert (page + last, last.next_cursor) == ([third, second, first], None)


def test_many_events_go_in_batches_and_a_bad_one_loses_no_other(desk, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BATCH_ITEMS", 2)
    monkeypatch.setattr(limits, "MAX_PAGE_SIZE", 2)
    items = [event(payload={"n": n}, idempotency_key=f"k{n}") for n in range(4)]
    odd = [event(source=""), "text", event(idempotency_key="k0"), FeedbackSubmission(**event())]

    outcomes = desk.manager.submit_many([*items[:2], *odd, *items[2:]])

    assert [type(outcome) for outcome in outcomes[2:5]] == [Invalid, Invalid, Conflict]
    stored = desk.manager.list(order="oldest")
    assert [each.feedback_id for each in stored] == outcomes[:2] + outcomes[5:]
    assert len(desk.manager.list(limit=3)) == 3


def test_a_batch_that_the_desk_took_in_part_is_sent_again_and_stored_once(real):
    class BusyOnce:
        calls = 0

        def send(self, call):
            self.calls += 1
            outcomes = real.send(call)
            return [outcomes[0], Unavailable("Busy")] if self.calls == 1 else outcomes

    outcomes = SyncFeedbackManager._on(BusyOnce()).submit_many([event(), event()])

    assert outcomes == [each.feedback_id for each in real.events]


def test_both_managers_have_the_same_methods():
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        return {name: [*inspect.signature(f).parameters] for name, f in found if name[0] != "_"}

    assert methods(FeedbackManager) == methods(SyncFeedbackManager)
