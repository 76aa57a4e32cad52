"""Random grants, policies and calls, against a plain statement of what may be approved."""

import random

import pytest

from tests.support.grants import HOUR, any_value, ask, give
from tests.support.samples import tool_calls
from tests.support.team import auto_rule, queue, queue_rule, when

APPROVED = {"amount": 80, "to": "kim", "tags": ["a"]}
VALUES = {
    "amount": [0, 5, 80, 80.0, 81, 900, "80", "900", True, None, [80]],
    "to": ["kim", "Kim", "kim ", "lee", "", None, {"name": "kim"}],
    "tags": [["a"], [], ["a", "a"], ["b"], "a"],
    "extra": [None, 1],
}


def is_number(value):
    return type(value) in {int, float}


#: For each argument, a condition that may free it, and what that lets through.
FREEDOMS = {
    "amount": [
        (any_value("amount"), lambda value: True),
        (when("args.amount", "lte", 80), lambda value: is_number(value) and value <= 80),
    ],
    "to": [(any_value("to"), lambda value: True)],
    "tags": [(any_value("tags"), lambda value: True)],
}


def varied(chance):
    args = dict(APPROVED)
    for name in chance.sample(sorted(VALUES), chance.choice([0, 1, 1, 1, 2])):
        args[name] = chance.choice(VALUES[name])
    if chance.random() < 0.05:
        del args[chance.choice(sorted(args))]
    return args


def is_allowed(args, freed, ceiling):
    """`ceiling` is the amount over which a rule rejects the call, or asks two people."""
    return (
        args.keys() == APPROVED.keys()
        and all(freed[n][1](args[n]) if n in freed else args[n] == APPROVED[n] for n in APPROVED)
        and (ceiling is None or (is_number(args["amount"]) and args["amount"] <= ceiling))
    )


SEEDS = [1, 2, *(pytest.param(seed, marks=pytest.mark.lengthy) for seed in (0, 3, 4, 5))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_grant_approves_what_it_freed_and_nothing_that_policy_would_stop(project, seed):
    chance = random.Random(seed)
    freed = {n: chance.choice(ways) for n, ways in FREEDOMS.items() if chance.random() < 0.7}
    give(project, *(condition for condition, _ in freed.values()), request=ask(project, APPROVED))
    ceiling = None if seed % 3 == 0 else chance.choice([80, 500])
    if seed % 3 == 1:
        auto_rule(project, "reject", when("args.amount", "gt", ceiling))
    elif seed % 3 == 2:
        queue(project, "two", approvals_required=2, longest_grant=HOUR)
        queue_rule(project, "two", when("args.amount", "gt", ceiling))
    outcomes = set()
    for _ in range(25):
        calls = [varied(chance) for _ in range(chance.choice([1, 1, 2]))]
        prompt = tool_calls(refund={})
        prompt["action_requests"] = [{"name": "refund", "args": args} for args in calls]
        is_approved = ask(project, prompt=prompt)["state"] == "approved"
        assert is_approved == all(is_allowed(args, freed, ceiling) for args in calls), calls
        outcomes.add(is_approved)
    assert outcomes == {True, False}
