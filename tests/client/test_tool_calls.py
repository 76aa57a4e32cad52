"""What the desk and `FakeDesk` both promise to whoever is about to run a tool."""

import asyncio
import json

import pytest

from feedback.client import AlreadyRun, Conflict, Invalid, OutcomeUnknown, Rejected, Unavailable
from feedback.client.tool_calls import ToolCall, report_for
from feedback.client.wire.calls import LONGEST_RESULT
from tests.support.waits import eventually

ARGS = {"order": "A-1", "amount": 5}
SECRET = "hunter2-hunter2"


def call(args=ARGS, **options):
    return ToolCall("billing", "refund", args, **{"session": "s", "key": "k"} | options)


def approved(desk, args=ARGS, **options):
    asked = call(args, **options)
    desk.approve(asked.file())
    return asked


def ending(desk, request):
    delivery = desk.get(request).delivery
    return delivery.state, [tool.status for tool in delivery.tools], delivery.is_flagged


def test_a_call_waits_and_then_runs_with_what_was_approved(desk):
    asked = call(tool_call_id="c1", description="Pays back.")
    assert asked.claim(0) is None
    request = asked.request
    assert (request.dialect, request.title, request.prompt["args"]) == ("approval", "refund", ARGS)
    context = request.execution_context
    assert (context.graph_id, context.thread_id, context.tool_call_id) == ("billing", "s", "c1")

    desk.edit(request, {"amount": 3}, comment="Less.")
    assert desk.get(request).delivery.collect_by is not None
    claimed = asked.claim(0)

    assert (claimed.args, claimed.edited, claimed.comment) == (ARGS | {"amount": 3}, True, "Less.")
    assert ending(desk, request) == ("running", [], False)
    claimed.report("success", {"paid": 3})
    assert ending(desk, request) == ("delivered", ["success"], False)
    assert desk.get(request).delivery.result == {"paid": 3}


def test_only_one_claimant_gets_it_and_the_others_learn_how_it_ended(desk):
    first, second = approved(desk), call()
    assert second.file().id == first.request.id

    with first.claim(0) as claimed:
        assert (second.claim(0), second.status) == (None, "running")
        assert first.claim(0) is None
        claimed.report("success", "paid")

    for late in (first, second):
        with pytest.raises(AlreadyRun) as told:
            late.claim(0)
        assert told.value.request.delivery.result == "paid"
    again = call()
    assert again.claim(0) is None
    assert again.request.id != first.request.id


@pytest.mark.parametrize(
    "other",
    [
        {"args": ARGS | {"amount": 6}},
        {"args": ARGS | {"password": SECRET + "!"}},
        {"session": "another"},
        {"key": "another"},
        {"key": None},
        {"queue": "payments"},
        {"requested_by": "kim@example.com"},
    ],
    ids=lambda other: json.dumps(other)[:40],
)
def test_nothing_else_rides_on_an_approval(desk, other):
    args = ARGS | {"password": SECRET}
    first = approved(desk, args)
    rider = call(**{"args": args} | other)

    assert rider.claim(0) is None
    assert rider.request.id != first.request.id
    assert call(dict(reversed(args.items()))).claim(0).args == args


def test_secrets_are_never_sent_and_come_back_in_an_edit(desk, monkeypatch):
    sent, args = [], {"amount": 5, "login": {"password": SECRET}, "note": f"use {SECRET}"}
    asked = call(args, title=f"Log in with {SECRET}")
    send = asked._transport.send
    monkeypatch.setattr(asked._transport, "send", lambda c: sent.append(c.body) or send(c))

    with pytest.raises(Invalid, match="is masked"):
        desk.edit(asked.file(), {"note": "other"})
    desk.edit(asked.request, {"amount": 1})
    claimed = asked.claim(0)
    claimed.report("success", {"password": SECRET})

    assert claimed.args == args | {"amount": 1}
    assert claimed.shown_args["login"] == {"password": "[masked]"}
    assert SECRET not in json.dumps(sent)


def test_an_edit_must_fit_the_schema_and_a_faulty_schema_is_left_out(desk):
    request = call(schema={"properties": {"amount": {"maximum": 10}}}).file()
    with pytest.raises(Invalid, match="at most 10"):
        desk.edit(request, {"amount": 11})

    for faulty in ({"type": "nonsense"}, {"$defs": 3}):
        assert call(schema=faulty, key=None).file().response_schema is None


@pytest.mark.parametrize(
    ("close", "reason", "message"),
    [
        (lambda desk: desk.reject(comment="Too much."), "rejected", "Too much."),
        (lambda desk: desk.reject(), "rejected", "The call was rejected."),
        (lambda desk: desk.expire(), "expired", "Nobody decided before the deadline."),
    ],
)
def test_a_refusal_is_told_once_to_whoever_comes_back(desk, close, reason, message):
    request = call().file()
    close(desk)

    with pytest.raises(Rejected) as told:
        call().claim(0)

    assert (told.value.reason, str(told.value), told.value.request.id) == (
        reason,
        message,
        request.id,
    )
    assert ending(desk, request) == ("delivered", [], False)
    assert call().claim(0) is None


def test_a_cancelled_request_refuses_its_waiter(desk):
    asked = call()
    desk.cancel(asked.file())

    with pytest.raises(Rejected, match="The request was cancelled"):
        asked.claim(0)


def test_an_approval_that_nobody_collects_lapses(desk):
    asked = approved(desk)

    desk.lapse(asked.request)

    assert ending(desk, asked.request) == ("stale", [], True)
    with pytest.raises(Rejected, match="Nobody collected") as told:
        asked.claim(0)
    assert told.value.reason == "lapsed"
    assert call().claim(0) is None
    with pytest.raises(Conflict):
        desk.retry(asked.request)


def test_after_a_claimant_goes_silent_nothing_runs_and_its_late_report_counts(desk):
    asked, waiter = approved(desk), call()
    waiter.file()
    claimed = asked.claim(0)

    desk.lapse(asked.request)

    assert ending(desk, asked.request) == ("needs_operator", [], True)
    with pytest.raises(OutcomeUnknown):
        waiter.claim(0)
    repeat = call()
    assert repeat.claim(0) is None
    assert asked.request.url in repeat.request.warnings[0]
    with pytest.raises(Conflict, match="asked again since"):
        desk.retry(asked.request)
    claimed.report("success", "paid")
    assert ending(desk, asked.request) == ("delivered", ["success"], False)


def test_retry_lets_the_same_call_collect_once_more_and_fences_the_first_claimant(desk):
    asked = approved(desk)
    first = asked.claim(0)
    desk.lapse(asked.request)

    desk.retry(asked.request)
    second = call().claim(0)
    first.report("success")

    assert ending(desk, second.request) == ("running", [], False)
    second.report("error", detail="No funds.")
    assert ending(desk, asked.request) == ("delivered", ["error"], True)


def test_a_call_with_no_key_can_only_be_dismissed(desk):
    asked = approved(desk, key=None)
    claimed = asked.claim(0)
    desk.lapse(asked.request)

    with pytest.raises(Conflict, match="no key"):
        desk.retry(asked.request)
    desk.dismiss(asked.request)
    claimed.report("error", detail="No funds.")

    assert ending(desk, asked.request) == ("delivered", ["error"], False)
    assert call(key=None).file().warnings == []


def test_a_hand_over_is_not_flagged_and_another_process_may_report(desk):
    asked = approved(desk)
    asked.claim(0, holder="s:use-1").hand_over()
    assert ending(desk, asked.request) == ("delivered", ["handed_over"], False)

    assert report_for("s:use-2", "success") is None
    assert report_for("s:use-1", "released") is None
    assert report_for("s:use-1", "success", "done").delivery.result == "done"
    assert report_for("s:use-1", "error") is None
    assert ending(desk, asked.request) == ("delivered", ["success"], False)
    with pytest.raises(Invalid, match="claimed another call"):
        call(ARGS | {"amount": 9}).claim(0, holder="s:use-1")


def test_an_approval_that_was_given_back_can_be_claimed_again(desk):
    asked = approved(desk)
    asked.claim(0).release()

    assert ending(desk, asked.request) == ("waiting", [], False)
    assert call().claim(0).args == ARGS


def test_withdrawing_ends_all_that_has_not_been_claimed(desk):
    pending, decided, running = call(key="a"), approved(desk, key="b"), approved(desk, key="c")
    pending.file()
    claimed = running.claim(0)

    for each in (pending, decided, running, call(key="never filed")):
        each.withdraw()

    assert [each.state for each in desk.requests] == ["approved", "approved", "cancelled"]
    assert ending(desk, decided.request) == ("stale", [], True)
    assert ending(desk, claimed.request) == ("running", [], False)


@pytest.mark.parametrize("lapses", [False, True])
def test_a_claim_whose_reply_was_lost_is_made_again(desk, monkeypatch, lapses):
    asked, lost = approved(desk), []
    send = asked._transport.send

    def lose_the_first_claim(sent):
        reply = send(sent)
        if sent.path.endswith("/claim") and not lost:
            lost.append(desk.lapse(asked.request) if lapses else reply)
            raise Unavailable("The connection broke.")
        return reply

    monkeypatch.setattr(asked._transport, "send", lose_the_first_claim)
    monkeypatch.setattr("feedback.client.tool_calls._SECONDS_BETWEEN_TRIES", 0)

    assert asked.claim(30).args == ARGS
    assert lost
    assert ending(desk, asked.request) == ("running", [], False)


def test_a_claim_that_arrives_after_a_cancellation_is_given_back(desk, monkeypatch):
    asked = approved(desk)
    send, paths = asked._transport.send, []

    async def cancel_while_claiming():
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(asked.aclaim(30))

        def slow(sent):
            if sent.path.endswith("/claim"):
                loop.call_soon_threadsafe(task.cancel)
                eventually(task.done)
            reply = send(sent)
            paths.append(sent.path)
            return reply

        monkeypatch.setattr(asked._transport, "send", slow)
        await asyncio.wait([task])

    asyncio.run(cancel_while_claiming())

    eventually(lambda: "/calls/report" in paths)
    assert ending(desk, asked.request) == ("waiting", [], False)


class Unprintable:
    def __str__(self):
        raise RuntimeError

    __repr__ = __str__


def test_any_result_is_a_success_and_is_left_as_it_was(desk):
    loop, rows = [], iter([1, 2])
    loop.append(loop)
    shown = []
    for result in (loop, Unprintable(), {"rows": rows}, "x" * 2_000_000, float("nan"), "\0\ud800"):
        asked = approved(desk, key=None)
        asked.claim(0).report("success", result)
        assert ending(desk, asked.request) == ("delivered", ["success"], False)
        shown.append(desk.get(asked.request).delivery.result)

    assert shown[0] == "A list that cannot be shown."
    assert (shown[2], list(rows)) == ({"rows": "<list_iterator>"}, [1, 2])
    assert len(shown[3]) == LONGEST_RESULT


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (ValueError(f"{SECRET} is wrong"), ("delivered", ["error"], True)),
        (KeyboardInterrupt(), ("needs_operator", [], True)),
    ],
)
def test_a_block_reports_what_it_raises(desk, error, expected):
    asked = approved(desk, {"password": SECRET})

    with pytest.raises(type(error)), asked.claim(0):
        raise error

    assert ending(desk, asked.request) == expected
    said = desk.get(asked.request).delivery.model_dump_json()
    assert type(error).__name__ in said
    assert SECRET not in said
