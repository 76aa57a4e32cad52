from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedback.client.wire.signals import ExampleQuery, Period, PhraseQuery, RateQuery
from feedback.domain.actors import Actor
from feedback.domain.measures import wilson_interval
from feedback.learning.actions import capture_signals
from feedback.learning.models import Example, Generation, Tally
from feedback.learning.projections import built_in
from feedback.learning.queries import figures
from feedback.learning.queries import insights as queries
from feedback.log.rebuilding import rebuild
from feedback.log.verify import verify
from feedback.records.erasure import erase_events
from tests.learning.signalling import ago, edit, insights, listed, send, signal
from tests.support.project import TestProject
from tests.support.racing import race

START = datetime(2026, 3, 1, tzinfo=UTC)
OPENINGS = ["sorry for the slow reply", "just circling back here"]
RATED = {"approve", "edit", "reject", "expired"}


def projected(project):
    actor = project.operator
    return {
        "rates": {
            (rate.producer, day.day): (day.approved, day.total)
            for rate in queries.approval_rates(RateQuery(), actor=actor).items
            for day in rate.trend
        },
        "examples": [e.signal_id for e in queries.examples(ExampleQuery(), actor=actor).items],
        "phrases": {
            (each.producer, each.phrase): each.count
            for each in queries.phrases(PhraseQuery(min_count=1), actor=actor).items
        },
        "actions": sum(figures.actions_by_day(Period(), actor=actor).values(), Counter()),
    }


def counted_naively(standing):
    """From what was sent, by id and in order."""
    rates, examples, phrases = {}, {}, Counter()
    for signal_id, sent in sorted(standing.items(), key=lambda pair: pair[1]["occurred_at"]):
        action, producer = sent["action"], sent["producer"]
        if action in RATED:
            approved, total = rates.get(day := (producer, sent["occurred_at"].date()), (0, 0))
            rates[day] = (approved + (action == "approve"), total + 1)
        if action == "approve":
            examples.pop((producer, sent["artifact_id"]), None)
            examples[producer, sent["artifact_id"]] = signal_id
        if action == "edit":
            phrases[producer, sent["payload"]["original"].partition(".")[0].lower()] += 1
    return {
        "rates": rates,
        "examples": list(examples.values())[::-1],
        "phrases": phrases,
        "actions": Counter(sent["action"] for sent in standing.values()),
    }


def some_signal(random):
    action = random.choice(
        ["approve", "approve", "approve", "edit", "edit", "reject", "regenerate"]
    )
    opening = f"{random.choice(OPENINGS).capitalize()}."
    return signal(
        action,
        producer=random.choice("pq"),
        artifact_id=random.choice("ab"),
        occurred_at=START + timedelta(hours=13 * random.randrange(4)),
        payload=edit("Your parcel ships on Monday.", opening) if action == "edit" else {},
    )


STEPS = [
    "send",
    "send",
    "correct",
    "erase",
    "start a rebuild",
    "rebuild a chunk",
    "rebuild a chunk",
]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(STEPS), min_size=10, max_size=16), st.integers(0, 1000))
def test_projections_equal_a_naive_count_and_a_rebuild_after_any_sequence(
    django_db_setup, django_db_blocker, steps, seed
):
    random = Random(seed)
    with django_db_blocker.unblock(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(built_in, "SIGNALS_PER_CHUNK", 3)
        project, ids, standing = TestProject(), [], {}
        for step in ["send", "send", "start a rebuild", *steps]:
            if step in {"send", "correct"}:
                sent = [some_signal(random) for _ in range(3)]
                if step == "correct":
                    sent[1]["correction_of"] = random.choice(ids)
                    standing.pop(sent[1]["correction_of"], None)
                made = [each.id for each, _ in capture_signals(sent, actor=project.operator)]
                standing |= zip(made, sent, strict=True)
                ids += made
            elif step == "erase":
                erase_events(doomed := random.sample(ids, 2), actor=project.operator)
                standing = {pk: sent for pk, sent in standing.items() if pk not in doomed}
            elif step == "start a rebuild":
                built_in.start_rebuild(project.id)
            else:
                built_in.continue_rebuild(project.id)
        expected = counted_naively(standing)
        assert projected(project) == expected
        while built_in.continue_rebuild(project.id):
            pass
        assert projected(project) == expected
        built_in.rebuild(project.id)
        assert projected(project) == expected
        verify(project.row)


def test_concurrent_signals_lose_no_count_even_during_rebuilds(project, monkeypatch):
    monkeypatch.setattr(built_in, "SIGNALS_PER_CHUNK", 5)
    mistakes = [send(project, "reject") for _ in range(12)]

    def correct_three(start):
        for mistake in mistakes[start : start + 3]:
            send(project, correction_of=mistake["id"])
            send(project, "edit")

    def read():
        return min(insights(project, "approval-rates")[0]["total"] for _ in range(10))

    writers = [partial(correct_three, start) for start in range(0, 12, 3)]
    *_, least_seen = race([*writers, *[partial(built_in.rebuild, project.id)] * 2, read])
    assert least_seen >= 12
    (rate,) = insights(project, "approval-rates")
    assert (rate["approved"], rate["total"]) == (12, 24)
    assert insights(project, "phrases")[0]["count"] == len(insights(project, "examples")) == 12


def test_the_rebuild_command_mends_projections_and_leaves_one_generation(project):
    for action in ("approve", "edit", "expired"):
        send(project, action)
    right = projected(project)
    Tally.objects.filter(project=project.id).update(count=9)
    Example.objects.filter(project=project.id).delete()
    rebuild(project.row)
    assert projected(project) == right
    kept = Tally.objects.filter(project=project.id).values_list("generation", flat=True)
    assert set(kept) == {Generation.of(project.id).shown}


def test_an_erasure_leaves_no_names_in_any_generation(project):
    sent = [send(project, action, producer="kim") for action in ("approve", "edit")]
    built_in.start_rebuild(project.id)
    built_in.continue_rebuild(project.id)
    erase_events([each["id"] for each in sent], actor=project.operator)
    assert not Tally.objects.filter(project=project.id)
    assert not Example.objects.filter(project=project.id)
    left = listed(project, "/signals")
    assert [(each["is_erased"], each["producer"], each["payload"]) for each in left] == [
        (True, "erased", {})
    ] * 2


def test_a_retraction_uncovers_the_example_that_had_dropped_out(project):
    sent = [signal(payload={"text": f"Draft {number}"}) for number in range(51)]
    *_, (newest, _) = capture_signals(sent, actor=Actor.system(project.id))
    assert [each["text"] for each in insights(project, "examples", limit=99)] == [
        f"Draft {number}" for number in range(50, 0, -1)
    ]
    project.admin.ok("POST", "/signals", signal("reject", correction_of=str(newest.id)))
    assert insights(project, "examples", task_type="follow-up")[-1]["text"] == "Draft 0"


def test_a_watched_phrase_is_listed_from_its_first_removal_and_only_once(project):
    watch_list = ["I hope this email finds you well!", "hope", "synergy"]
    project.admin.ok("PUT", "/learning-settings", {"watch_list": watch_list})
    send(project, "edit")
    send(project, "edit", payload=edit("We hope to see you."))
    send(project, "edit", payload=edit("We ship on Monday.", "Sorry for the slow reply."))
    assert [(p["phrase"], p["count"], p["is_watched"]) for p in insights(project, "phrases")] == [
        (watch_list[0], 2, True),
        ("hope", 1, True),
    ]
    project.admin.ok("PUT", "/learning-settings", {})
    assert [p["phrase"] for p in insights(project, "phrases")] == [watch_list[0][:-1].lower()]


def test_the_figures_for_charts(project):
    send(project, latency_ms=4999)
    send(project, "edit", latency_ms=5000)
    send(project, "expired", latency_ms=10**9)
    send(project, "silent_accept", occurred_at=ago(10 * 86400))
    actor, recently = project.operator, Period(since=ago(86400)[:10])
    assert figures.grid(recently, actor=actor) == dict.fromkeys(
        [("explicit", "positive"), ("explicit", "negative"), ("implicit", "negative")], 1
    )
    assert figures.edit_labels(recently, actor=actor)["reduce_length"] == 1
    bars = figures.time_to_decision(Period(), actor=actor)
    assert [(bar.from_ms, bar.below_ms) for bar in bars if bar.count] == [(0, 5000), (5000, 15000)]
    assert next(iter(figures.actions_by_day(Period(), actor=actor).values())) == {
        "silent_accept": 1
    }
    assert figures.tasks(actor=actor) == [("writer", "follow-up")]
    assert insights(project, "approval-rates", until=ago(5 * 86400)[:10]) == []


def test_the_interval_is_wilsons():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(3, 3) == pytest.approx((0.4385, 1), abs=1e-4)
    assert wilson_interval(0, 3)[0] == 0
