"""A field that is missing or astray is no way round a rule, and harmless requests still pass."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.domain.calls import Call, Origin
from reviews.domain.conditions import Condition, Truth, all_hold
from tests.support.samples import CALL_SHAPES, approval, documents, tool_calls, tool_calls_js
from tests.support.team import OVER_500, auto_rule, queue, queue_rule, when

REFUND = when("tool", "eq", "refund")
IF_PRESENT = OVER_500 | {"may_be_absent": True}
LARGE = {"amount": 7000}
CALL = {"name": "refund", "args": LARGE}

SLIPS = [
    *(shape({"amount_eur": 7000}) for shape in CALL_SHAPES.values()),
    tool_calls_js(LARGE),
    approval({}),
    approval(LARGE, action="Refund"),
    {"actionRequests": [CALL]},
    {"actionRequest": {"action": "refund", "args": LARGE}, "config": {"allowAccept": True}},
    tool_calls() | {"action_requests": [{"name": "refund", "arguments": LARGE}]},
    {"type": "tool_approval", "name": "refund", "args": '{"amount": 7000}'},
    {"question": "Is this right?", "tool_call": CALL},
    {"function": {"name": "refund", "arguments": '{"amount": 7000}'}},
    {"toolName": "refund", "input": LARGE},
    {"action": "refund", "amount": 7000},
]
HARMLESS = [
    *(shape({"amount": 80, "items": [{"amount": 7000}]}) for shape in CALL_SHAPES.values()),
    approval({"to": "kim"}, action="email"),
    approval({"name": "refund", "amount": 7000}, action="tag"),
    {"action": "refund", "amount": 80},
    {"topic": "refund", "name": "Kim", "amount": 7000},
    "Shall I refund 7000?",
]


def truth(args, *conditions):
    return all_hold([*map(Condition.from_input, conditions)], Call(Origin("g"), "refund", args))


@pytest.fixture
def payments(project):
    queue(project, "payments", approvals_required=2)
    queue_rule(project, "payments", REFUND, OVER_500)


def after_one_approval(project, prompt):
    request = project.reviewer.decide(project.agent.file(prompt))
    return request["state"], request["queue"]


def test_one_approval_closes_no_large_refund_however_it_is_spelt(project, payments):
    for prompt in SLIPS:
        assert project.agent.file(prompt)["queue"] == "payments", prompt
    assert after_one_approval(project, SLIPS[0]) == ("pending", "payments")


def test_harmless_requests_still_need_one_person(project, payments):
    for prompt in HARMLESS:
        assert after_one_approval(project, prompt) == ("approved", "default"), prompt


def test_a_missing_field_keeps_rules_from_approving_unless_it_may_be_absent(project):
    def state(args):
        return project.agent.file(approval(args))["state"]

    auto_rule(project, "approve", REFUND)
    assert auto_rule(project, "reject", REFUND, OVER_500)["conditions"] == [REFUND, OVER_500]
    cases = ({"amount": 1}, LARGE, {}, {"amount": None}, {"Amount": 7000})
    assert [*map(state, cases)] == ["approved", "rejected", "pending", "pending", "pending"]

    assert auto_rule(project, "reject", REFUND, IF_PRESENT)["conditions"] == [REFUND, IF_PRESENT]
    assert [*map(state, cases)] == ["approved", "rejected", "approved", "approved", "pending"]


def test_a_backtest_counts_the_requests_in_which_the_field_is_missing(project):
    for prompt in (approval(LARGE), approval({}), approval({}, action="email")):
        project.agent.file(prompt)
    for condition, unreadable in ((OVER_500, 1), (IF_PRESENT, 0)):
        rule = {"decision": "reject", "conditions": [REFUND, condition]}
        result = project.admin.ok("POST", "/backtests", rule)
        assert (result["matched"], result["unreadable"]) == (1, unreadable)


@pytest.mark.parametrize(
    ("path", "args", "is_astray"),
    [
        ("args.amount", {"AMOUNT": 1}, True),
        ("args.amount_eur", {"amountEur": 1}, True),
        ("args.amount", {"items": [{"amount": 1}]}, True),
        ("args.amount", {"body": '{"amount": 1}'}, True),
        ("args.amount", '{"amount": 1}', True),
        ("args.pay.amount", {"amount": 1}, True),
        ("args.pay.amount", {"Pay": {"amount": 1}}, True),
        ("args.items.0.amount", {"items": {"amount": 1}}, True),
        ("args.amount", {"amount_due": 1, "note": "amount", "old": {"amount": None}}, False),
        ("args.customer.id", {"order": {"id": 1}}, False),
        ("args.items.1.amount", {"items": [{"amount": 1}]}, False),
        ("args.amounts.1", {"amounts": [1]}, False),
    ],
)
def test_for_any_rule_a_field_in_another_case_or_place_is_unreadable(path, args, is_astray):
    for absence in ({}, {"may_be_absent": True}):
        found = truth(args, when(path, "gt", 500) | absence)
        assert found is (Truth.UNREADABLE if is_astray else Truth.NO)


@given(st.lists(st.sampled_from(["a", "b", 0]), max_size=4), st.sampled_from(["amount", "Amount"]))
def test_no_nesting_or_case_takes_a_large_amount_past_a_rule(parents, name):
    args = {name: 7000}
    for parent in parents:
        args = {parent: args} if parent else [args]
    assert truth(args, IF_PRESENT) is not Truth.NO


@given(documents(st.sampled_from(["a", "b", "amounts", "name"])))
def test_a_field_that_is_nowhere_matters_only_to_a_rule_that_names_the_tool(value):
    args = {"a": value}
    assert truth(args, OVER_500, REFUND) is Truth.UNREADABLE
    assert truth(args, OVER_500, when("tool", "starts_with", "ref")) is Truth.UNREADABLE
    for conditions in ([OVER_500], [REFUND, IF_PRESENT], [when("tool", "ne", "x"), OVER_500]):
        assert truth(args, *conditions) is Truth.NO


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (("args.env", "eq", "production"), Truth.UNREADABLE),
        (("args.env", "in", ["PRODUCTION"]), Truth.UNREADABLE),
        (("args.env", "starts_with", "prod"), Truth.UNREADABLE),
        (("args.env", "ne", "Production"), Truth.NO),
        (("args.env", "ne", "production"), Truth.UNREADABLE),
        (("args.env", "not_in", ["production", "test"]), Truth.UNREADABLE),
        (("tool", "not_in", ["Re_fund"]), Truth.UNREADABLE),
        (("args.env", "ne", "staging"), Truth.YES),
        (("args.env", "eq", "staging"), Truth.NO),
        (("tool", "eq", "re_fund"), Truth.UNREADABLE),
        (("tool", "starts_with", "re_"), Truth.NO),
    ],
)
def test_text_that_would_match_in_another_case_is_unreadable(condition, expected):
    assert truth({"env": "Production"}, when(*condition)) is expected


@pytest.mark.parametrize("operator", ["eq", "ne", "starts_with", "ends_with"])
def test_so_is_text_with_spaces_around_it(operator):
    condition = when("args.env", operator, "production")
    assert truth({"env": " production\n"}, condition) is Truth.UNREADABLE
