"""A pattern is active for as long as its signals say so, in whichever order they came."""

import pytest

from feedback.log.replay import story
from feedback.records.erasure.actions import erase_events
from tests.learning.samples import ago, insights, rule, send, work
from tests.sources.senders import mint, signals, vote

pytestmark = pytest.mark.storage


def states(project, **params):
    return [(each["state"], each["cause"]) for each in insights(project, "patterns", **params)]


def evidence(project):
    (pattern,) = insights(project, "patterns", state="active")
    return pattern["evidence"]


def regenerate(project, *ages, **fields):
    return [send(project, "regenerate", occurred_at=ago(age), **fields)["id"] for age in ages]


def test_a_pattern_cools_with_the_retraction_that_takes_it_below_its_threshold(project):
    rule(project)
    sent = regenerate(project, 40, 30, 20, 10)
    send(project, correction_of=sent[0])
    assert evidence(project) == sent[1:]
    send(project, correction_of=sent[1])
    assert states(project) == [("cooled", "below_threshold")]
    assert story(sent[2])[-1].type == "pattern.cooled"
    sent += regenerate(project, 0)
    assert evidence(project) == sent[2:]


@pytest.mark.parametrize("order", [(10, 20, 30), (10, 30, 20), (30, 10, 20)])
def test_the_order_of_arrival_makes_no_difference(project, order):
    rule(project)
    sent = dict(zip(order, regenerate(project, *order), strict=True))
    assert evidence(project) == [sent[30], sent[20], sent[10]]


def test_signals_that_share_no_window_make_none(project):
    rule(project)
    regenerate(project, 0, 4000, 2000)
    assert states(project) == []


def test_a_stray_signal_does_not_keep_an_old_burst_active(project):
    rule(project)
    regenerate(project, 0, 90_000, 90_001, 90_002)
    work(project, even_early=True)
    assert states(project) == [("cooled", "window_emptied")]


def test_a_late_signal_that_joins_two_patterns_leaves_one(project):
    rule(project, threshold=2)
    regenerate(project, 6001, 6000, 1, 0, 3000)
    assert states(project) == [("cooled", "merged"), ("active", None)]


@pytest.mark.parametrize(
    ("result", "against", "towards"),
    [("blacklist", "approve", "reject"), ("whitelist", "reject", "approve")],
)
def test_a_rule_counts_no_signal_that_says_the_opposite(project, result, against, towards):
    rule(project, result_if_met=result)
    for action in (against, against, against, towards, towards):
        assert send(project, action)["rule_id"] is None
    assert states(project) == []
    assert send(project, towards)["rule_id"] == "r"
    assert len(evidence(project)) == 3


def test_a_projects_own_action_counts_by_the_polarity_that_it_had(project):
    rule(project, threshold=2)
    sent = []
    for polarity in ("positive", "negative", "negative"):
        project.admin.ok("PUT", "/signal-actions/star", {"polarity": polarity})
        sent.append(send(project, "star")["id"])
    assert evidence(project) == sent[1:]


def test_a_vote_stays_in_the_evidence_when_its_reason_follows(project):
    rule(project)
    tokens = [mint(project.agent) for _ in range(3)]
    for token in tokens:
        vote(token, "down")

    def standing():
        return [each["id"] for each in signals(project.agent, is_counted=True)]

    vote(tokens[0], "down", reason="Wrong order")
    assert (states(project), evidence(project)) == ([("active", None)], standing())
    rule(project, threshold=9)
    work(project)
    vote(tokens[1], "down", reason="Rude")
    (cooled,) = insights(project, "patterns")
    assert (cooled["cause"], sorted(cooled["evidence"])) == ("rule_changed", standing())


def test_the_other_signals_go_on_as_a_pattern_when_the_one_that_began_it_is_erased(project):
    rule(project, threshold=2)
    sent = regenerate(project, 30, 20, 10)
    erase_events([sent[1]], actor=project.operator)
    assert states(project) == [("active", None), ("cooled", "erased")]
    assert evidence(project) == [sent[0], sent[2]]


def test_a_filter_finds_the_patterns_whose_signals_it_matches(project):
    for scope in ("task", "producer", "partition"):
        rule(project, scope, scope=scope, threshold=2, applies_when={"task_type_prefix": "f"})
    regenerate(project, 2, 1, partition_key="chat")
    regenerate(project, 0, task_type="farewell")
    regenerate(project, 0, task_type="Intro", partition_key="chat")
    regenerate(project, 0, task_type="Farewell", partition_key="chat")
    regenerate(project, 90_000, producer="painter", partition_key="chat")
    for filters, found in [
        ({"producer": "writer"}, {"task", "producer", "partition"}),
        ({"producer": "writer", "task_type": "follow-up"}, {"task", "producer", "partition"}),
        ({"partition_key": "chat"}, {"task", "producer", "partition"}),
        ({"task_type": "farewell"}, {"producer"}),
        ({"task_type": "Farewell"}, set()),
        ({"task_type": "Intro"}, set()),
        ({"producer": "painter"}, set()),
    ]:
        assert {each["rule_id"] for each in insights(project, "patterns", **filters)} == found


def test_a_filter_tells_nothing_of_another_agents_signals(project):
    rule(project, scope="producer", threshold=1)
    regenerate(project, 1)
    body = {"producer": "writer", "task_type": "layoffs", "action": "reject"}
    body |= {"artifact_type": "email", "artifact_id": "a", "artifact_version": 1}
    project.key(name="people").ok("POST", "/signals", body)
    asked = {"task_type": "layoffs"}
    assert len(insights(project, "patterns", **asked)) == 1
    assert project.agent.ok("GET", "/insights/patterns", params=asked)["items"] == []
