"""What the desk and `FakeDesk` both promise to a resumer that speaks protocol 2."""

from uuid import uuid4

import pytest

from feedback.client.errors import Conflict, Invalid
from feedback.client.wire.threads import (
    MAX_PAUSES,
    ClaimRequest,
    Finish,
    LeaseRequest,
    Renewal,
    ThreadReport,
)

THREAD = {"graph": "g", "thread_id": "t"}


def pauses(*ids, **fields):
    return [
        {"interrupt_id": each, "fingerprint": "v1:a", "title": "Pay?", "prompt": "Pay?", **fields}
        for each in ids
    ]


def lease(desk, protocol=2):
    return desk.threads.lease(LeaseRequest(**THREAD, protocol=protocol))


def release(desk, granted, **state):
    return desk.threads.report(ThreadReport(**THREAD, token=granted.token, **state))


def report(desk, *ids, **state):
    return release(desk, lease(desk), **{"pauses": pauses(*ids)} | state)


def next_grant(desk, *ids):
    granted = lease(desk)
    release(desk, granted, pauses=pauses(*ids))
    return granted.abandoned, granted.has_answers


def claim(desk, **fields):
    who = {"graph": "g", "resumer": "r", "protocol": 2, "batch": True} | fields
    return desk.threads.claim(ClaimRequest(**who))


def finish(desk, claimed, state="delivered", *, paused_at=(), **fields):
    thread = {"pauses": pauses(*paused_at)}
    said = Finish(token=claimed.lease.token, state=state, thread=thread, **fields)
    desk.threads.finish(claimed.delivery.id, said)


def answers(claimed):
    return [(each.interrupt_id, each.attempted) for each in (claimed.delivery, *claimed.others)]


def endings(claimed):
    return [(each.request_id, each.state, each.cause) for each in claimed.endings]


def test_a_batch_has_every_answer_in_order_and_one_that_is_left_out_goes_on_waiting(desk):
    requests = [desk.approve(each) for each in report(desk, "a", "b", "c", "d")[::-1]]

    claimed = claim(desk)
    assert answers(claimed) == [("d", False), ("c", False), ("b", False), ("a", False)]
    c, b, _ = (each.id for each in claimed.others)
    renewal = Renewal(token=claimed.lease.token, attempted=True, deliveries=[c, b])
    desk.threads.renew(claimed.delivery.id, renewal)
    finish(desk, claimed, "changed", others={c: {"state": "delivered", "result": 3}})

    found = [(desk.get(each).delivery.state, desk.get(each).delivery.result) for each in requests]
    assert found == [("changed", None), ("delivered", 3), ("waiting", None), ("waiting", None)]
    assert answers(claim(desk)) == [("b", True), ("a", False)]


def test_a_claim_speaks_only_for_its_own_deliveries(desk):
    _, second = [desk.approve(each) for each in report(desk, "a", "b")]
    claimed = claim(desk, batch=False)
    assert claimed.others == []

    for stranger in (second.delivery.id, uuid4()):
        renewal = Renewal(token=claimed.lease.token, attempted=True, deliveries=[stranger])
        with pytest.raises(Invalid, match="not part of this claim"):
            desk.threads.renew(claimed.delivery.id, renewal)
        with pytest.raises(Invalid, match="not part of this claim"):
            finish(desk, claimed, others={stranger: {"state": "delivered"}})

    finish(desk, claimed)
    assert answers(claim(desk)) == [("b", False)]


def test_a_batch_ends_at_a_delivery_that_holds_the_thread_back(desk):
    first, _, _ = [desk.approve(each) for each in report(desk, "a", "b", "c")]
    claimed = claim(desk)
    finish(desk, claimed, "failed", others={claimed.others[0].id: {"state": "failed"}})

    desk.retry(first)

    assert answers(claim(desk)) == [("a", False)]


def test_only_delivering_anyway_accepts_a_risk_and_only_until_the_next_outcome(desk):
    request = desk.reject(*report(desk, "a"))
    held = {"paused_at": "a", "override": "code:1"}
    finish(desk, claim(desk), "needs_operator", **held)
    assert desk.get(request).delivery.override == "code:1"

    desk.retry(request)
    claimed = claim(desk)
    assert claimed.delivery.overridden is None
    finish(desk, claimed, "needs_operator", **held)

    desk.deliver_anyway(request)
    claimed = claim(desk)
    assert claimed.delivery.overridden == "code:1"
    finish(desk, claimed, "failed", **held)

    with pytest.raises(Conflict):
        desk.deliver_anyway(request)
    desk.retry(request)
    assert claim(desk).delivery.overridden is None


@pytest.mark.parametrize(("verdict", "is_flagged"), [("approve", True), ("reject", False)])
def test_a_stale_approval_is_flagged_and_holds_nothing_back(desk, verdict, is_flagged):
    first, second = report(desk, "a", "b")
    getattr(desk, verdict)(first)
    finish(desk, claim(desk), "stale", paused_at="b")

    assert desk.get(first).delivery.is_flagged is is_flagged
    assert next_grant(desk, "b") == ([], False)
    with pytest.raises(Conflict):
        desk.retry(first)
    desk.approve(second)
    assert answers(claim(desk)) == [("b", False)]


@pytest.mark.parametrize(
    ("status", "run", "is_flagged"),
    [
        *(("error", "finished", True), ("error", "paused", True), ("not_run", "finished", True)),
        *(("not_run", "paused", False), ("paused", "paused", False), ("error", "error", False)),
        *(("success", "finished", False), ("unknown", "finished", False)),
    ],
)
def test_an_approved_tool_that_did_not_work_is_flagged_and_holds_nothing_back(
    desk, status, run, is_flagged
):
    first, second = report(desk, "a", "b")
    desk.approve(first)
    tools = [{"name": "notify", "status": "success"}, {"name": "refund", "status": status}]
    finish(desk, claim(desk), "delivered", paused_at="b", run=run, tools=tools)

    assert desk.get(first).delivery.is_flagged is is_flagged
    assert next_grant(desk, "b") == ([], False)
    with pytest.raises(Conflict):
        desk.retry(first)
    if is_flagged:
        assert desk.dismiss(first).delivery.is_flagged is False
        assert claim(desk) is None
    desk.approve(second)
    assert answers(claim(desk)) == [("b", False)]


def test_dismissing_a_stale_approval_is_no_second_ending(desk):
    request = desk.approve(*report(desk, "a"))
    finish(desk, claim(desk), "stale")

    assert desk.dismiss(request).delivery.is_flagged is False
    assert claim(desk) is None


def test_a_grant_says_which_answers_are_coming_and_which_are_not(desk):
    cancelled, approved, _ = report(desk, *"abc")
    assert next_grant(desk, *"abc") == ([], False)

    desk.cancel(cancelled)
    desk.approve(approved)
    assert next_grant(desk, *"abc") == (["a"], True)

    finish(desk, claim(desk), "failed", paused_at="abc")
    assert next_grant(desk, *"abc") == (["a"], True)

    desk.dismiss(approved)
    assert next_grant(desk, "c") == (["a", "b"], False)
    assert next_grant(desk, "c") == ([], False)


def test_an_ending_is_handed_over_until_a_claim_that_had_it_finishes(desk):
    first, second = report(desk, "a", "b")
    desk.cancel(first, reason="A duplicate")
    report(desk, "a", "b")

    claimed = claim(desk)
    assert (claimed.delivery, endings(claimed)) == (None, [(first.id, "cancelled", "A duplicate")])
    desk.cancel(second)
    release(desk, claimed.lease, pauses=pauses("a", "b"))

    claimed = claim(desk)
    assert endings(claimed) == [(second.id, "cancelled", "cancelled")]
    release(desk, claimed.lease, pauses=pauses("a", "b"))
    assert claim(desk) is None


def test_endings_come_with_a_delivery_too(desk):
    first, second, withdrawn = report(desk, "a", "b", "c")
    desk.approve(first)
    desk.approve(second)
    finish(desk, claim(desk), "failed", cause="No database", paused_at="ab")
    desk.dismiss(first)

    claimed = claim(desk)

    assert endings(claimed) == [
        (withdrawn.id, "cancelled", "withdrawn"),
        (first.id, "dismissed", "No database"),
    ]
    finish(desk, claimed)
    assert claim(desk) is None


def test_a_resumer_of_protocol_1_is_given_no_endings(desk):
    (request,) = release(desk, lease(desk, protocol=1), pauses=pauses("a"))
    desk.cancel(request)

    assert claim(desk, protocol=1) is None
    assert endings(claim(desk)) == [(request.id, "cancelled", "cancelled")]


def test_warnings_follow_the_latest_report_and_leave_the_digest_alone(desk):
    (request,) = report(desk, pauses=pauses("a", warnings=["`db` cannot be kept."]))
    assert request.warnings == report(desk, "a")[0].warnings == ["`db` cannot be kept."]

    (again,) = report(desk, pauses=pauses("a", warnings=["password=hunter2hunter2"]))

    assert (again.id, again.digest) == (request.id, request.digest)
    assert len(again.warnings) == 1
    assert "hunter2" not in desk.get(request).warnings[0]


def test_held_messages_stay_until_an_empty_list_clears_them(desk):
    (request,) = report(desk, "a")

    report(desk, "a", held_messages=[{"role": "user", "text": "Any news?"}])
    report(desk, "a")
    assert [each.text for each in desk.held_messages(request)] == ["Any news?"]
    assert desk.get(request).digest == request.digest

    report(desk, "a", held_messages=[])
    assert desk.held_messages(request) == []


def test_too_many_pauses_are_refused_by_their_number_alone():
    body = THREAD | {"token": 1}
    ThreadReport.from_input(body | {"pauses": pauses(*map(str, range(MAX_PAUSES)))})

    with pytest.raises(Invalid, match="1000 pauses at most, and this one has 1001"):
        ThreadReport.from_input(body | {"pauses": [None] * (MAX_PAUSES + 1)})
