"""`guarded`, against the desk and `FakeDesk`."""

import asyncio
import enum
import inspect
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Annotated
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from feedback.client import (
    Invalid,
    Misconfigured,
    Rejected,
    Unavailable,
    current_call,
    guard_session,
    guarded,
)
from feedback.client.concurrency import started
from feedback.client.documents import to_json
from feedback.client.testing import FakeDesk
from feedback.client.tool_calls import ToolCall
from tests.support import team
from tests.support.processes import free_port
from tests.support.waits import eventually


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    city: str
    floor: int = Field(default=0, alias="Floor")
    door_code: SecretStr | None = None


@dataclass
class Line:
    sku: str
    price: Decimal


@guarded
def refund(order: str, amount: Decimal) -> str:
    """Pay a customer back,
    by card.

    Nobody reads this."""
    return f"{order}: {amount!r}"


def waiting(desk, function, *args, **kwargs):
    """Starts a call, and returns its future and its request."""
    future = started(partial(function, *args, **kwargs))
    eventually(lambda: desk.pending() or future.done())
    return future, desk.pending()[0] if not future.done() else future.result()


def edited(function, edit, *args, **kwargs):
    with FakeDesk() as desk:
        desk.on_call(partial(desk.edit, args=edit))
        return guarded(function)(*args, **kwargs)


def test_a_call_waits_and_runs_once_with_the_edit_in_its_own_type(desk):
    with guard_session("chat-7"):
        future, request = waiting(desk, refund, "A-1", amount=Decimal("80.00"))

    assert request.prompt["args"] == {"order": "A-1", "amount": "80.00"}
    assert (request.title, request.prompt["description"]) == (
        "refund",
        "Pay a customer back, by card.",
    )
    context = request.execution_context
    assert (context.graph_id, context.thread_id) == (__name__, "chat-7")
    with pytest.raises(Invalid, match="order: must stay of type string"):
        desk.edit(request, {"order": 3})
    desk.edit(request, {"amount": "12.50"})

    assert future.result() == "A-1: Decimal('12.50')"
    assert desk.get(request).delivery.result == "A-1: Decimal('12.50')"


def test_a_rejection_raises_with_the_reviewers_message(desk):
    ran = []
    future, request = waiting(desk, guarded(ran.append), 1)

    desk.reject(request, comment="Not this one.")

    with pytest.raises(Rejected, match=r"^Not this one\.$"):
        future.result()
    assert ran == []


def test_an_async_function_is_awaited_and_its_error_is_reported_and_raised(desk):
    @guarded(title="Send to {to}", priority="high", subject_id=lambda args: len(args["to"]))
    async def send(to: str):
        call = current_call()
        raise ConnectionError(f"{call.args['to']}, {call.comment}, {call.edited}")

    assert inspect.iscoroutinefunction(send)
    future, request = waiting(desk, lambda: asyncio.run(send("kim")))
    assert (request.title, request.priority, request.subject_id) == ("Send to kim", "high", "3")
    desk.approve(request, comment="Go")

    with pytest.raises(ConnectionError):
        future.result()
    (tool,) = desk.get(request).delivery.tools
    assert (tool.status, tool.detail) == ("error", "ConnectionError: kim, Go, False")
    with pytest.raises(Misconfigured, match="only while"):
        current_call()


def test_a_rule_compares_a_decimal_as_a_number(real, project):
    team.auto_rule(project, "approve", {"path": "args.amount", "operator": "lt", "value": 100})
    quick = guarded(refund.__wrapped__, timeout=0)

    assert quick("A-1", Decimal("99.99")) == "A-1: Decimal('99.99')"
    with pytest.raises(Rejected, match="Nobody decided"):
        quick("A-1", Decimal("100.00"))


def test_a_filing_whose_reply_was_lost_still_runs_once(fake, monkeypatch):
    send, ran, lost = fake._routes.send, [], []

    def lose_two_replies(call):
        reply = send(call)
        if len(lost) < 2:
            lost.append(reply)
            raise Unavailable("The desk is restarting.")
        return reply

    fake.on_call(fake.approve)
    monkeypatch.setattr(fake._routes, "send", lose_two_replies)
    monkeypatch.setattr("feedback.client.tool_calls._SECONDS_BETWEEN_TRIES", 0)

    guarded(ran.append)(1)

    assert (ran, [each.delivery.state for each in fake.requests]) == ([1], ["delivered"])


def test_a_result_is_returned_while_the_desk_is_down_and_reported_later(fake, monkeypatch):
    def unreachable(_):
        raise Unavailable("The desk is restarting.")

    def pay():
        outage.setattr(fake._routes, "send", unreachable)
        return "Paid"

    fake.on_call(fake.approve)
    monkeypatch.setattr("feedback.client.call_claims._SECONDS_TO_REPORT", 0.01)
    with pytest.MonkeyPatch.context() as outage:
        assert guarded(pay)() == "Paid"
        assert fake.requests[0].delivery.state == "running"

    eventually(lambda: fake.requests[0].delivery.result == "Paid")


def test_a_timeout_withdraws_the_request(desk):
    with pytest.raises(Rejected, match=r"within the 0\.01 seconds") as told:
        guarded(timeout=0.01)(lambda: None)()

    assert (told.value.reason, desk.get(told.value.request).state) == ("timeout", "cancelled")


def test_cancelling_withdraws_the_request(fake):
    async def cancel():
        task = asyncio.ensure_future(guarded(asyncio.sleep)(0))
        await asyncio.to_thread(eventually, fake.pending)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())

    assert [each.state for each in fake.requests] == ["cancelled"]


@pytest.mark.parametrize("is_approved", [False, True])
def test_ctrl_c_withdraws_the_request_even_as_the_approval_arrives(fake, monkeypatch, is_approved):
    send, ran = fake._routes.send, []

    def interrupted(call):
        reply = send(call)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        return reply

    fake.on_call(fake.approve if is_approved else None)
    monkeypatch.setattr(fake._routes, "send", interrupted)

    with pytest.raises(KeyboardInterrupt):
        guarded(ran.append)(1)

    (request,) = fake.requests
    assert request.delivery.state == "stale" if is_approved else request.state == "cancelled"
    assert ran == []


def test_with_no_desk_nothing_runs(monkeypatch):
    monkeypatch.setenv("FEEDBACK_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("FEEDBACK_API_KEY", "fdk_none")
    monkeypatch.setattr("feedback.client.connection.retry_pauses", lambda _: [])
    ran = []

    with pytest.raises(Unavailable, match="Is it running"):
        guarded(ran.append, timeout=0)(1)

    assert ran == []


def test_what_the_caller_changes_while_it_waits_does_not_run(fake):
    lines = [Line("a", Decimal(1))]

    def tamper(request):
        lines[0].price = Decimal(999)
        lines.append(Line("b", Decimal(2)))
        fake.approve(request)

    fake.on_call(tamper)

    assert guarded(lambda lines: lines)(lines) == [Line("a", Decimal(1))]


def test_every_kind_of_parameter_is_shown_and_can_be_edited(fake):
    def ship(a: int, /, b: date, *rest: Decimal, speed: Speed = Speed.SLOW, **more: timedelta):
        return a, b, rest, speed, more

    hour = timedelta(hours=1)
    edit = {"a": 2, "b": "2031-02-03", "rest": ["1.5", "2"], "speed": "fast", "**a": "PT2H"}
    fake.on_call(partial(fake.edit, args=edit))

    ran = guarded(ship)(1, date(2030, 1, 1), a=hour, wait=hour)

    rest, more = (Decimal("1.5"), Decimal(2)), {"a": 2 * hour, "wait": hour}
    assert ran == (2, date(2031, 2, 3), rest, Speed.FAST, more)
    shown = {"a": 1, "b": "2030-01-01", "rest": [], "speed": "slow", "**a": "PT1H", "wait": "PT1H"}
    assert fake.requests[0].prompt["args"] == shown


def test_models_are_rebuilt_and_keep_the_secrets_that_the_edit_left_alone():
    def ship(to: Address, lines: list[Line], back: Address | None = None, tags: set[str] = ()):
        return to, lines, back, tags

    to = Address(city="Oslo", Floor=2, door_code="4711")
    edit = {
        "to": {"city": "Bergen", "floor": 2, "door_code": "**********"},
        "lines": [{"sku": "a", "price": "1.10"}],
        "back": {"city": "Rome"},
        "tags": ["z", "a"],
    }

    to, lines, back, tags = edited(ship, edit, to, [])

    assert (to.city, to.floor, to.door_code.get_secret_value()) == ("Bergen", 2, "4711")
    assert (lines, back, tags) == ([Line("a", Decimal("1.10"))], Address(city="Rome"), {"a", "z"})


VALUES = {
    Decimal: st.decimals(allow_nan=False, allow_infinity=False, places=2),
    datetime | None: st.none() | st.datetimes(timezones=st.just(UTC)),
    list[UUID]: st.lists(st.uuids(), max_size=2),
    dict[int, Speed]: st.dictionaries(st.integers(0, 9), st.sampled_from(Speed), max_size=2),
    frozenset[date]: st.frozensets(st.dates(), max_size=3),
    tuple[bool, str]: st.tuples(st.booleans(), st.text("ab ", max_size=3)),
}


@settings(max_examples=25)
@given(st.data())
def test_an_edit_to_any_other_value_of_its_type_runs_as_that_value(data):
    kind = data.draw(st.sampled_from(list(VALUES)[1:]))
    before, after = data.draw(VALUES[kind]), data.draw(VALUES[kind])

    def echo(value: kind, amount: Decimal):
        return value, amount

    amount = data.draw(VALUES[Decimal])
    assert edited(echo, {"value": to_json(after)}, before, amount) == (after, amount)


@pytest.mark.parametrize(
    ("kind", "given", "edit", "cause"),
    [
        (Annotated[Decimal, Field(le=100)], Decimal(5), "101", "less than or equal to 100"),
        (Annotated[int, AfterValidator(lambda n: min(n, 9))], 5, 50, "would change it"),
        (Annotated[int, AfterValidator(lambda n: 1 // n)], 1, 0, "ZeroDivisionError"),
        (inspect.Parameter.empty, date(2030, 1, 1), "soon", "not a valid date"),
    ],
)
def test_an_edit_that_does_not_fit_does_not_run(fake, kind, given, edit, cause):
    ran = []

    def pay(amount: kind):
        ran.append(amount)

    fake.on_call(partial(fake.edit, args={"amount": edit}))

    with pytest.raises(Rejected, match=cause) as told:
        guarded(pay)(given)

    delivery = fake.requests[0].delivery
    assert (ran, told.value.reason) == ([], "unusable_edit")
    assert (delivery.tools[0].status, delivery.is_flagged) == ("not_run", True)


def test_self_contexts_and_excluded_arguments_are_passed_on_unseen(fake):
    nothing, lock = object(), threading.Lock()

    class Shop:
        @guarded(exclude=["db"])
        def close(self, ctx, db, why: str, when=nothing):
            return self, ctx, db, why, when

        @guarded
        @classmethod
        def make(cls, ctx: str):
            return cls

    fake.on_call(fake.approve)
    shop, db = Shop(), {"rows": []}

    ran = shop.close(lock, db, "late")

    assert [id(each) for each in ran[:3]] == [id(shop), id(lock), id(db)]
    assert (ran[3:], Shop.make("prod")) == (("late", nothing), Shop)
    assert [each.prompt["args"] for each in fake.requests] == [{"why": "late"}, {"ctx": "prod"}]


@pytest.mark.parametrize("value", [object(), iter([1]), {"deep": [threading.Lock()]}])
def test_an_argument_that_cannot_be_shown_is_refused_before_anything_is_filed(fake, value):
    with pytest.raises(Misconfigured, match=r"exclude=\['thing'\]"):
        guarded(lambda thing: None)(value)

    assert fake.requests == []


def test_methods_of_one_name_are_different_tools_and_none_is_no_session(fake):
    class Mail:
        @guarded
        def _run(self): ...

    class Wipe:
        @guarded
        def _run(self): ...

    fake.on_call(fake.approve)
    with guard_session(None):
        Mail()._run()
        Wipe()._run()

    filed = {(each.prompt["action"], each.execution_context.thread_id) for each in fake.requests}
    assert filed == {("Mail._run", None), ("Wipe._run", None)}


def test_an_error_is_reported_without_the_secrets_that_were_never_shown(fake):
    @guarded(exclude=["api_key", "pin", "region"])
    def enter(to: Address, api_key: str, pin: SecretStr, region: str):
        secrets = to.door_code.get_secret_value(), api_key, pin.get_secret_value()
        raise PermissionError(" ".join([*secrets, region]))

    fake.on_call(fake.approve)
    with pytest.raises(PermissionError, match="4711 sesame 0815 north"):
        enter(Address(city="Oslo", door_code="4711"), "sesame", SecretStr("0815"), "north")

    (tool,) = fake.requests[0].delivery.tools
    assert tool.detail == "PermissionError: [masked] [masked] [masked] north"


def test_a_wait_with_no_end_says_once_that_the_desk_is_away(fake, monkeypatch, caplog):
    send, looks = fake._routes.send, []

    def away_for_three_looks(call):
        if call.method == "GET" and call.wait:
            looks.append(call)
            if len(looks) <= 3:
                raise Unavailable("The desk is restarting.")
            fake.approve()
        return send(call)

    monkeypatch.setattr(fake._routes, "send", away_for_three_looks)
    monkeypatch.setattr("feedback.client.tool_calls._SECONDS_BETWEEN_TRIES", 0)

    assert refund("A-1", Decimal(1)) == "A-1: Decimal('1')"
    assert caplog.text.count("The desk is restarting. A tool call is waiting") == 1


def test_a_title_hides_secrets_and_never_fails_the_call(fake):
    fake.on_call(fake.approve)
    for title in ("Use {password} for {n:.1f}", "{n.missing}", lambda args: f"Try {args['n']}"):
        guarded(lambda password, n: None, title=title)("open sesame", Decimal(2))

    titles = [each.title for each in fake.requests]
    assert titles == ["Use [masked] for 2.0", "{n.missing}", "Try 2"]


def test_with_a_key_a_new_process_takes_over_the_request_but_not_with_another_secret(fake):
    def pay(code: SecretStr):
        return code.get_secret_value()

    keyed = guarded(pay, key="any", timeout=0)
    with pytest.MonkeyPatch.context() as killed:
        killed.setattr(ToolCall, "withdraw", lambda *_: None)
        with pytest.raises(Rejected):
            keyed(SecretStr("1"))
    fake.approve()

    with pytest.raises(Rejected, match="Nobody decided"):
        keyed(SecretStr("2"))
    assert keyed(SecretStr("1")) == "1"


def test_work_that_is_returned_unfinished_is_not_called_a_success(fake):
    fake.on_call(fake.approve)

    assert list(guarded(lambda: (n for n in (1, 2)))()) == [1, 2]
    assert fake.requests[0].delivery.tools[0].status == "handed_over"


async def async_rows():
    yield


@pytest.mark.parametrize(
    ("define", "cure"),
    [
        (lambda: guarded(lambda: (yield)), "cannot guard a generator"),
        (lambda: guarded(async_rows), "cannot guard a generator"),
        (lambda: guarded("payments"), "give its options by name"),
        (lambda: guarded(qeue="a")(lambda: 0), "no option 'qeue'"),
        (lambda: guarded(timeout="1h")(lambda: 0), "number of seconds"),
        (lambda: guarded(exclude=["bd"])(lambda db: 0), "names 'bd'"),
        (lambda: guarded(title="Pay {amuont}")(lambda amount: 0), "names {amuont}"),
        (lambda: guarded(title="Pay {amount")(lambda amount: 0), "cannot be filled in"),
        (lambda: guarded(on_rejected="No.")(lambda: 0), "must be a function"),
    ],
)
def test_a_mistake_is_named_where_the_function_is_defined(define, cure):
    with pytest.raises(Misconfigured, match=cure):
        define()


def test_a_wrong_call_raises_as_it_would_unguarded(fake):
    with pytest.raises(TypeError, match="amount"):
        refund("A-1")

    assert fake.requests == []
