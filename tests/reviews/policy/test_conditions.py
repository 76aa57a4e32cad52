from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.dialects import Question, detect
from feedback.client.documents import json_type
from feedback.client.errors import Invalid
from reviews.domain.calls import Call, Origin
from reviews.domain.conditions import ON_LISTS, ON_NUMBERS, ON_TEXT, Condition, Truth
from reviews.domain.rules import calls_asked
from tests.support.samples import (
    CALL_SHAPES,
    approval,
    documents,
    inbox_entry,
)
from tests.support.team import when

numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
words = st.text("ab1", min_size=1, max_size=3)
comparisons = st.one_of(
    st.tuples(st.sampled_from(["eq", "ne"]), numbers | words | st.booleans()),
    st.tuples(st.sampled_from(sorted(ON_NUMBERS)), numbers),
    st.tuples(st.sampled_from(sorted(ON_TEXT - {"runs"})), words),
    st.tuples(
        st.sampled_from(sorted(ON_LISTS)),
        st.lists(numbers, min_size=1, max_size=3) | st.lists(words, min_size=1, max_size=3),
    ),
)


def truth(path, operator, value, args, masked=()):
    return Condition.from_input(when(path, operator, value)).test(
        Call(Origin("g"), "t", args, masked)
    )


def truths(prompt, *condition):
    calls = calls_asked(detect(Question(prompt)), Origin("g"))
    return [Condition.from_input(when(*condition)).test(call) for call in calls]


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (("tool", "eq", "t"), True),
        (("tool", "eq", "u"), False),
        (("graph", "not_in", ["a", "b"]), True),
        (("args.n", "eq", 5.0), True),
        (("args.n", "gt", 5), False),
        (("args.n", "gte", 5), True),
        (("args.n", "in", [4, 5]), True),
        (("args.big", "gt", 2**63), True),
        (("args.to.0.email", "ends_with", "@example.com"), True),
        (("args.to.0.email", "starts_with", "kim"), True),
        (("args.to.0.email", "contains", ".*"), False),
        (("args.to.1.email", "ne", "x"), False),
    ],
)
def test_a_condition_compares_the_value_at_its_path(condition, holds):
    args = {"n": 5, "big": 2**63 + 1, "to": [{"email": "kim@example.com"}]}
    assert truth(*condition, args) is (Truth.YES if holds else Truth.NO)


@given(comparisons, documents())
def test_a_field_is_read_only_if_it_has_the_type_of_the_value(comparison, found):
    operator, value = comparison
    same_type = json_type(found) == json_type(value[0] if operator in ON_LISTS else value)
    assert (truth("args.x", *comparison, {"x": found}) is not Truth.UNREADABLE) == same_type


@given(comparisons, documents(st.sampled_from("ab0")), st.lists(st.sampled_from("ab0"), max_size=2))
def test_a_missing_field_never_matches_in_any_document(comparison, args, steps):
    assert truth(".".join(["args", *steps, "absent"]), *comparison, args) is not Truth.YES


@given(comparisons, numbers | words, st.sampled_from([(), ("x",), ("x", 0)]))
def test_a_masked_field_never_matches(comparison, found, place):
    assert truth("args.x.0", *comparison, {"x": [found]}, [place]) is Truth.UNREADABLE


@given(numbers, numbers, st.sampled_from([("eq", "ne"), ("gt", "lte"), ("lt", "gte")]))
def test_of_two_opposite_operators_exactly_one_holds(found, value, pair):
    assert {truth("args", operator, value, found) for operator in pair} == {Truth.YES, Truth.NO}


@given(st.decimals(-(10**6), 10**6, places=2))
def test_a_declared_decimal_equals_the_number_that_an_admin_would_write(amount):
    prompt = approval({"amount": str(amount)}, types={"amount": "decimal"})
    assert truths(prompt, "args.amount", "eq", float(amount)) == [Truth.YES]
    assert truths(prompt, "args.amount", "lt", float(amount + Decimal("0.01"))) == [Truth.YES]


@pytest.mark.parametrize(
    "prompt",
    [
        approval({"amount": True}),
        approval({"amount": "1"}),
        *(approval({"amount": a}, types={"amount": "decimal"}) for a in ("NaN", "-Inf", "x", True)),
    ],
)
def test_neither_true_nor_any_other_text_is_a_number(prompt):
    assert truths(prompt, "args.amount", "lte", 1) == [Truth.UNREADABLE]


@pytest.mark.parametrize(
    "prompt",
    [*(shape({"amount": 80}) for shape in CALL_SHAPES.values()), {"amount": 80}],
)
def test_one_condition_reads_the_arguments_of_every_dialect(prompt):
    assert truths(prompt, "args.amount", "eq", 80) == [Truth.YES]


@pytest.mark.parametrize("prompt", ["Ship it?", 900, ["a"], None, approval({"pay": None})])
def test_a_question_without_the_field_is_no_cause_for_doubt(prompt):
    assert truths(prompt, "args.pay.amount", "gt", 500) == [Truth.NO]


def test_an_argument_that_may_hide_the_field_is_unreadable():
    prompt = approval({"pay": '{"amount": 900}'})
    assert truths(prompt, "args.pay.amount", "gt", 500) == [Truth.UNREADABLE]


def test_too_many_calls_are_not_read():
    prompt = [inbox_entry()] * 101
    assert truths(prompt, "args.amount", "lt", 500) == [Truth.UNREADABLE]
    assert truths(prompt, "tool", "eq", "refund") == [Truth.UNREADABLE]


def test_a_question_that_is_no_tool_call_has_no_tool():
    assert truths({"tool": "refund"}, "tool", "ne", "wire") == [Truth.NO]


@pytest.mark.parametrize(
    ("condition", "field"),
    [
        (("amount", "eq", 1), "path"),
        (("args..x", "eq", 1), "path"),
        (("tool.__class__", "eq", "x"), "path"),
        (("args.x", "matches", ".*"), "operator"),
        (("args.x", "gt", "500"), "value"),
        (("args.x", "gt", True), "value"),
        (("args.x", "eq", None), "value"),
        (("args.x", "in", []), "value"),
        (("args.x", "in", [1, True]), "value"),
        (("args.x", "contains", ""), "value"),
        (("args.x", "eq", "x" * 1001), "value"),
        (("tool", "eq", 1), "value"),
    ],
)
def test_a_condition_that_cannot_work_is_refused_by_name(condition, field):
    with pytest.raises(Invalid) as refusal:
        Condition.from_input(when(*condition))
    assert [fault["field"] for fault in refusal.value.errors] == [field]
