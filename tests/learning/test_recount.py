"""Each projection equals a plain recount of what was sent, after any order of changes.

`RECOUNT_SEEDS=0:200` tries more orders.
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from random import Random
from uuid import UUID

import pytest
from django.utils import timezone

from feedback.access.queries import key_with_secret
from feedback.client.wire import signals as wire
from feedback.learning.actions import capture, definitions, signals
from feedback.learning.console.sections import failures_in
from feedback.learning.models import Episode
from feedback.learning.policy import LearningSettings
from feedback.learning.projections import built_in, custom
from feedback.learning.queries import insights
from feedback.learning.queries.patterns import search_patterns
from feedback.log.verify import rebuild
from feedback.records.erasure.actions import erase_events
from feedback.records.models import Event
from tests.learning.samples import edit, rule, signal, work
from tests.support.samples import event

pytestmark = [pytest.mark.storage, pytest.mark.lengthy]

SEEDS = range(*map(int, os.environ.get("RECOUNT_SEEDS", "0:4").split(":")))
WINDOW = timedelta(hours=12)
OPENINGS = {"Sorry for the slow reply.": "sorry for the slow reply", "Rest easy!": "rest easy"}
WATCH_LISTS = [[], ["slow reply"], ["Slow reply!", "easy"], ["easy", "EASY"]]
RATED = {"approve", "edit", "reject", "expired"}
GOOD = {"approve", "silent_accept"}
SHARED = {
    "task": ("producer", "task_type"),
    "partition": ("partition_key",),
    "producer": ("producer",),
}


@dataclass
class Sent:
    id: object
    agent: str
    body: dict
    inference: str
    #: The id of the first of the signals that correct one another.
    chain: object
    watched: set
    counts: bool = True

    def __getattr__(self, name):
        return self.body[name]


class Story:
    """Makes changes at random, and remembers them in plain lists."""

    def __init__(self, project, seed):
        self.project, self.random, self.now = project, Random(seed), timezone.now()
        self.apis = {name: project.key(name=name) for name in ("ours", "theirs")}
        self.actors = {
            name: key_with_secret(api.secret).as_actor() for name, api in self.apis.items()
        }
        self.sent, self.failures, self.watched, self.rules = [], {}, set(), {}
        self.customers = ["ann", "bo", "cy"]

    def add_rule(self, name, **terms):
        self.rules[name] = rule(self.project, name, window_seconds=WINDOW.total_seconds(), **terms)

    def moment(self):
        """Some are exactly a window apart, and none is near the end of the present window."""
        return self.now - WINDOW * (self.random.randrange(13) / 3 + 0.1)

    def whose(self):
        """A customer is named, or has a thread, or both, or neither."""
        name = self.random.choice(self.customers)
        ways = [{"subject_id": name}, {"execution_context": {"thread_id": name}}]
        return self.random.choice([{}, *ways, ways[0] | ways[1]])

    def body(self):
        choose = self.random.choice
        action = choose(["approve"] * 3 + ["edit", "edit", "reject", "regenerate", "expired"])
        payloads = {
            "approve": choose([{}, {"text": f"Draft {len(self.sent)}"}]),
            "edit": edit("Your parcel ships on Monday.", choose([*OPENINGS])),
            "reject": {"reason": f"Reason {len(self.sent)}"},
        }
        return signal(
            action,
            producer=choose("ppq"),
            artifact_id=choose("abc"),
            artifact_version=choose([1, 1, 2]),
            partition_key=choose("kkl"),
            occurred_at=self.moment(),
            payload=payloads.get(action, {}),
            **self.whose(),
        )

    def send(self, correcting=None):
        agent = correcting.agent if correcting else self.random.choice(["ours", "ours", "theirs"])
        bodies = [self.body() for _ in range(self.random.choice([1, 1, 3]))]
        if correcting:
            bodies[-1]["correction_of"] = correcting.id
            for each in self.sent:
                each.counts &= each.chain != correcting.chain
        outcomes = capture.capture_signals(bodies, actor=self.actors[agent])
        for body, (made, _) in zip(bodies, outcomes, strict=True):
            chain = correcting.chain if "correction_of" in body else made.id
            watched = {w for w in self.watched if w in body["payload"].get("original", "")}
            self.sent.append(Sent(made.id, agent, body, made.inference, chain, watched))

    def correct(self):
        self.send(self.random.choice(self.sent))

    def retract(self):
        for each in self.random.sample(self.counted(), min(1, len(self.counted()))):
            signals.retract_signal(each.id, actor=self.project.operator)
            each.counts = False

    def erase(self):
        ids = [*(each.id for each in self.sent), *self.failures]
        doomed = self.random.sample(ids, self.random.choice([1, 3]))
        erase_events(doomed, actor=self.project.operator)
        self.forget(doomed)

    def erase_a_customer(self):
        """Whom an erasure reaches has its own tests. Here, the figures must follow the record."""
        name = self.customers.pop(0)
        self.customers.append(f"after {name}")
        by = self.random.choice(["subject_id", "thread_id"])
        self.project.admin.ok("POST", "/erasures", {by: name})
        erased = Event.objects.filter(project=self.project.id, erased_at__isnull=False)
        self.forget({each.id for each in erased})

    def forget(self, doomed):
        self.failures = {pk: each for pk, each in self.failures.items() if pk not in doomed}
        for each in self.sent:
            each.counts &= each.id not in doomed

    def fail(self):
        agent, tool = self.random.choice([*self.apis]), self.random.choice(["charge", "look_up"])
        body = event(source="tool", category="failure", payload={"operation": tool}) | self.whose()
        stored = self.apis[agent].ok("POST", "/feedback", body)
        self.failures[UUID(stored["feedback_id"])] = agent, tool

    def watch(self):
        phrases = self.random.choice(WATCH_LISTS)
        definitions.save_settings(LearningSettings(watch_list=phrases), actor=self.project.operator)
        self.watched = {phrase.lower().strip("!") for phrase in phrases}
        for each in self.sent:
            each.watched &= self.watched

    def start_a_rebuild(self):
        built_in.start_rebuild(self.project.id)

    def go_on_rebuilding(self):
        built_in.continue_rebuild(self.project.id)

    def work(self):
        for _ in range(2):
            work(self.project, even_early=True)

    def counted(self, agent=None):
        """In order of time, and then of arrival."""
        theirs = (each for each in self.sent if each.counts and agent in {None, each.agent})
        return sorted(theirs, key=lambda each: each.occurred_at)


def projected(actor):
    rates = insights.approval_rates(wire.RateQuery(), actor=actor).items
    phrases = insights.phrases(wire.PhraseQuery(min_count=1), actor=actor).items
    return {
        "rates": {(r.producer, d.day): (d.approved, d.total) for r in rates for d in r.trend},
        "actions": sum(insights.actions_by_day(wire.Period(), actor=actor).values(), Counter()),
        "phrases": {
            (p.producer, p.phrase.lower().strip("!"), p.is_watched): p.count for p in phrases
        },
        "examples": [
            (each.signal_id, each.text)
            for each in insights.examples(wire.ExampleQuery(), actor=actor).items
        ],
        "failures": Counter(failures_in(wire.Period(), actor).values_list("task_type", flat=True)),
    }


def recounted(story, agent):
    counted, rates, phrases = story.counted(agent), {}, Counter()
    for each in counted:
        if each.action in RATED:
            approved, total = rates.get(day := (each.producer, each.occurred_at.date()), (0, 0))
            rates[day] = (approved + (each.action == "approve"), total + 1)
        if each.action == "edit":
            (opening,) = filter(each.payload["original"].startswith, OPENINGS)
            phrases[each.producer, OPENINGS[opening], False] += 1
            phrases.update((each.producer, phrase, True) for phrase in each.watched)
    return {
        "rates": rates,
        "actions": Counter(each.action for each in counted),
        "phrases": phrases,
        "examples": examples_among(counted),
        "failures": Counter(tool for by, tool in story.failures.values() if agent in {None, by}),
    }


def examples_among(counted):
    praise, is_good, best = defaultdict(list), {}, []
    for each in counted:
        work = (each.producer, each.artifact_id, each.artifact_version)
        if each.action in {"edit", "reject"} or each.inference == "blacklist":
            is_good[work] = False
        elif each.inference == "whitelist":
            is_good[work] = True
            praise[work[:2]].append(each)
    for artifact, all_praise in praise.items():
        good = [each for each in all_praise if is_good[*artifact, each.artifact_version]]
        best += ([each for each in good if each.payload] or good)[-1:]
    return [(each.id, each.payload.get("text")) for each in reversed(counted) if each in best]


def episodes_among(story):
    """Each as its rule, the names of its scope, and its signals."""
    for name, terms in story.rules.items():
        scopes, is_for_good = defaultdict(list), terms["result_if_met"] == "whitelist"
        for each in story.counted():
            if (each.action in GOOD) == is_for_good:
                runs = scopes[tuple(each.body[field] for field in SHARED[terms["scope"]])]
                if not runs or each.occurred_at - runs[-1][-1].occurred_at > WINDOW:
                    runs.append([])
                runs[-1].append(each)
        for names, runs in scopes.items():
            for run in runs:
                if any(len(window_before(last, run)) >= terms["threshold"] for last in run):
                    yield name, names, run


def window_before(last, signals):
    return [
        each for each in signals if timedelta(0) <= last.occurred_at - each.occurred_at <= WINDOW
    ]


def check_episodes(story):
    stored = Episode.objects.filter(project=story.project.id).values_list("rule__name", "last_at")
    assert Counter(stored) == Counter(
        (n, run[-1].occurred_at) for n, _, run in episodes_among(story)
    )


def check_patterns(story):
    story.work()
    active = search_patterns(wire.PatternQuery(state="active"), actor=story.project.operator).items
    found = {(p.rule_id, tuple(getattr(p, name) for name in SHARED[p.scope])): p for p in active}
    going_on = {
        (name, names): run
        for name, names, run in episodes_among(story)
        if run[-1].occurred_at + WINDOW > story.now
    }
    assert (len(active), found.keys()) == (len(going_on), going_on.keys())
    for scope, pattern in found.items():
        evidence = [each for each in going_on[scope] if each.id in pattern.evidence]
        assert pattern.evidence == [each.id for each in window_before(evidence[-1], evidence)]
        assert len(evidence) == pattern.threshold


def check_figures(story):
    assert projected(story.project.operator) == recounted(story, None)
    assert projected(story.actors["ours"]) == recounted(story, "ours")


def check_own_projection(story):
    reasons = defaultdict(list)
    for each in story.sent:
        if each.counts and each.action == "reject":
            reasons[each.producer].append(each.payload["reason"])
    found = custom.states("reasons", wire.StateQuery(), actor=story.project.operator).items
    assert {each.key: each.state for each in found} == reasons


@pytest.mark.parametrize("seed", SEEDS)
def test_each_projection_equals_a_recount(project, settings, monkeypatch, seed):
    settings.PROJECTIONS = ["tests.learning.folds.Reasons"]
    monkeypatch.setattr(built_in, "SIGNALS_PER_CHUNK", 4)
    monkeypatch.setattr(insights, "_ROWS_PER_READ", 2)
    story = Story(project, seed)
    for name, result in (("against", "blacklist"), ("towards", "whitelist")):
        scope, threshold = story.random.choice([*SHARED]), story.random.choice([1, 2, 2, 3, 3, 4])
        story.add_rule(name, scope=scope, threshold=threshold, result_if_met=result)
    steps = [story.send] * 4 + [story.correct, story.retract, story.erase] * 2
    steps += [story.erase_a_customer, story.fail, story.watch, story.work, story.start_a_rebuild]
    steps += [story.go_on_rebuilding] * 2
    # Every kind of step comes up, in any order.
    steps = story.random.sample(steps * 2, 2 * len(steps))
    for turn, step in enumerate([story.watch, *[story.send] * 8, *steps]):
        step()
        check_episodes(story)
        if turn % 14 == 0:
            check_figures(story)
            check_patterns(story)
    check_own_projection(story)
    while built_in.continue_rebuild(project.id):
        pass
    check_figures(story)
    assert rebuild(project.row) == []
    for check in (check_episodes, check_figures, check_patterns, check_own_projection):
        check(story)
