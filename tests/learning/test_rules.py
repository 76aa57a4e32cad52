from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.client.wire.signals import Inference
from feedback.domain.actors import Actor
from feedback.domain.signals import BUILT_IN_ACTIONS, SignalRule, infer
from feedback.learning.actions.capture import capture_signals
from feedback.learning.actions.definitions import save_rule
from feedback.log.replay import story
from feedback.records.erasure.actions import erase_events
from feedback.work.models import Job
from tests.learning.samples import ago, insights, rule, send, signal, work
from tests.notifications import sends
from tests.support.problems import faulty_fields
from tests.support.project import TestProject
from tests.support.races import race
from tests.support.receivers import Receiver

pytestmark = pytest.mark.storage

REGENERATING = {"applies_when": {"action": "regenerate"}}


def test_three_regenerations_of_one_task_make_a_pattern_on_the_third(project):
    rule(project, **REGENERATING)
    ours = [send(project, "regenerate") for _ in range(2)]
    theirs = [send(project, "regenerate", producer="another") for _ in range(2)]
    send(project, "reject")
    assert {each["inference"] for each in ours + theirs} == {"observe"}
    assert insights(project, "patterns") == []
    third = send(project, "regenerate")
    assert (third["inference"], third["rule_id"], third["rule_version"]) == ("blacklist", "r", 1)
    send(project, "regenerate")
    (pattern,) = insights(project, "patterns", producer="writer", task_type="follow-up")
    assert pattern["evidence"] == [each["id"] for each in (*ours, third)]
    assert pattern["state"] == "active"
    assert insights(project, "patterns", producer="another") == []


def test_ten_at_once_give_what_ten_in_a_row_give(project):
    rule(project, **REGENERATING)
    assert project.agent
    sent = race([partial(send, project, "regenerate")] * 10)
    inferences = [each["inference"] for each in sorted(sent, key=lambda each: each["position"])]
    assert inferences == ["observe"] * 2 + ["blacklist"] * 8
    assert len(insights(project, "patterns")) == 1


def a_rule(**fields):
    return SignalRule(
        **{"threshold": 1, "window_seconds": 1, "result_if_met": "blacklist"} | fields
    )


def test_which_rule_wins():
    rules = {
        "unmet": a_rule(priority=9, result_if_unmet="observe"),
        "barred": a_rule(priority=5, result_if_met="whitelist"),
        "b": a_rule(priority=1),
        "a": a_rule(priority=1),
        "0": a_rule(),
    }
    reject = BUILT_IN_ACTIONS["reject"]
    assert infer(reject, rules, rules.keys() - {"unmet"}).rule_id == "a"
    assert infer(reject, rules, {"0"}).rule_id == "0"
    assert infer(reject, rules, ()).inference is Inference.OBSERVE
    assert infer(reject, {"a": rules["a"]}, ()).inference is Inference.BLACKLIST


@given(
    st.sampled_from(list(BUILT_IN_ACTIONS.values())),
    st.dictionaries(
        st.sampled_from("abc"),
        st.builds(
            a_rule,
            result_if_met=st.sampled_from(["whitelist", "blacklist"]),
            result_if_unmet=st.sampled_from([None, *Inference]),
            priority=st.integers(0, 1),
        ),
    ),
    st.sets(st.sampled_from("abc")),
)
def test_no_rule_turns_a_signal_against_its_polarity(action, rules, met):
    outcome = (action.polarity, infer(action, rules, met).inference)
    assert outcome not in {("negative", "whitelist"), ("positive", "blacklist")}


CHOICES = {
    "action": ["regenerate", "expired"],
    "producer": ["p", "q"],
    "task_type": ["mail", "mail.cold", "Mail"],
    "artifact_type": ["x", "y"],
}
SHARED = {
    "task": ["producer", "task_type"],
    "partition": ["partition_key"],
    "producer": ["producer"],
}


@settings(max_examples=15)
@given(
    st.sampled_from([{}, {"task_type_prefix": "mail"}, *({n: v[0]} for n, v in CHOICES.items())]),
    st.sampled_from(list(SHARED)),
    st.integers(1, 3),
    st.randoms(use_true_random=False),
)
def test_counts_equal_a_naive_count_whatever_the_order(
    django_db_setup, django_db_blocker, when, scope, threshold, random
):
    start = timezone.now() - timedelta(hours=1)
    sent = [
        signal(
            **{name: random.choice(values) for name, values in CHOICES.items()},
            partition_key=random.choice("kl"),
            occurred_at=start + timedelta(seconds=10 * random.randrange(5)),
        )
        for _ in range(16)
    ]

    def applies(each):
        is_prefixed = each["task_type"].startswith(when.get("task_type_prefix", ""))
        return is_prefixed and all(each[name] == when[name] for name in when.keys() & CHOICES)

    def counts_for(last, each):
        age = (last["occurred_at"] - each["occurred_at"]).total_seconds()
        return applies(each) and 0 <= age <= 20 and all(each[n] == last[n] for n in SHARED[scope])

    with django_db_blocker.unblock():
        project = TestProject()
        terms = a_rule(applies_when=when, scope=scope, threshold=threshold, window_seconds=20)
        save_rule("r", terms, actor=project.operator)
        outcomes = capture_signals(sent, actor=Actor.system(project.id))
    assert [made.inference == "blacklist" for made, _ in outcomes] == [
        applies(last) and sum(counts_for(last, each) for each in sent[: at + 1]) >= threshold
        for at, last in enumerate(sent)
    ]


def test_a_rule_counts_older_signals_but_no_retracted_one_and_inferences_stay(project):
    first, second = (send(project, "regenerate") for _ in range(2))
    rule(project, **REGENERATING)
    third = send(project, "regenerate")
    send(project, correction_of=first["id"])
    in_its_place = send(project, "regenerate", correction_of=second["id"])
    assert in_its_place["inference"] == "observe"
    assert project.agent.ok("GET", f"/signals/{third['id']}")["inference"] == "blacklist"
    assert insights(project, "patterns")[0]["evidence"] == [third["id"], in_its_place["id"]]


def test_rules_are_versioned_and_can_be_switched_off(project):
    assert [rule(project, threshold=n)["version"] for n in (2, 2, 1)] == [1, 1, 2]
    assert send(project, "regenerate")["rule_version"] == 2
    rule(project, threshold=1, active=False)
    assert send(project, "regenerate")["rule_id"] is None
    assert project.admin.delete("/rules/r").status_code == 204
    assert project.admin.ok("GET", "/rules")["items"] == []
    assert rule(project) == project.admin.ok("GET", "/rules/r") | {"id": "r", "version": 4}
    work(project)
    assert [each["cause"] for each in insights(project, "patterns")] == ["rule_changed"]


def test_a_bad_rule_is_refused_by_name(project):
    good = {"threshold": 3, "window_seconds": 60, "result_if_met": "blacklist"}
    for name, value in [("threshold", 0), ("window_seconds", 0), ("result_if_met", "observe")]:
        assert faulty_fields(project.admin.put("/rules/r", json=good | {name: value})) == [name]
    misspelt = project.admin.put("/rules/r", json=good | {"applies_when": {"action": "regen"}})
    assert faulty_fields(misspelt) == ["applies_when.action"]


def test_a_pattern_cools_only_when_its_window_empties_and_can_form_again(project):
    rule(project, threshold=2, **REGENERATING)
    crossing = [send(project, "regenerate", occurred_at=ago(4000)) for _ in range(2)][-1]
    keeping_it_warm = send(project, "regenerate", occurred_at=ago(1000))
    work(project)
    assert len(insights(project, "patterns", state="active")) == 1
    send(project, correction_of=keeping_it_warm["id"])
    work(project)
    assert [each["cause"] for each in insights(project, "patterns")] == ["window_emptied"]
    told = [change.type for change in story(crossing["id"])]
    assert told[-2:] == ["pattern.detected", "pattern.cooled"]
    send(project, "regenerate", occurred_at=ago(3900))
    assert len(insights(project, "patterns")) == 1
    send(project, "regenerate")
    send(project, "regenerate")
    work(project, even_early=True)
    assert [each["state"] for each in insights(project, "patterns")] == ["active", "cooled"]


@pytest.fixture
def receiver(settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    started = Receiver().start()
    yield started
    started.stop()


def test_a_webhook_can_subscribe_to_patterns_and_to_a_signals_topics(project, receiver):
    sends.subscribe(project.admin, receiver, "pattern.*", "feedback.action.reject")
    rule(project, threshold=1, **REGENERATING)
    for action in ("approve", "reject", "regenerate"):
        send(project, action)
    sends.work(project)
    assert receiver.types == ["feedback.captured", "pattern.detected"]


def test_erasing_the_signal_that_made_a_pattern_takes_its_names(project):
    rule(project, threshold=1, scope="partition")
    sent = send(project, "reject", partition_key="kim@example.com")
    assert insights(project, "patterns", partition_key="kim@example.com")
    erase_events([sent["id"]], actor=project.operator)
    (pattern,) = insights(project, "patterns")
    assert (pattern["cause"], pattern["partition_key"], pattern["evidence"]) == ("erased", None, [])
    assert "kim@" not in repr(story(sent["id"]))
    work(project, even_early=True)
    assert not Job.objects.filter(Job.HAS_ERROR, project=project.id)
