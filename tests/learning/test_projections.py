from collections import Counter
from functools import partial

import pytest

from feedback.client.wire.signals import ExampleQuery, Period, PhraseQuery, RateQuery
from feedback.domain.actors import Actor
from feedback.domain.signals import wilson_interval
from feedback.learning.actions.capture import capture_signals
from feedback.learning.models import Example, Generation, Tally
from feedback.learning.projections import built_in
from feedback.learning.queries import insights as queries
from feedback.learning.queries.insights import (
    actions_by_day,
    edit_labels,
    grid,
    tasks,
    time_to_decision,
)
from feedback.log.verify import rebuild
from feedback.records.erasure.actions import erase_events
from tests.learning.samples import ago, edit, insights, listed, send, signal
from tests.support.races import race

pytestmark = pytest.mark.storage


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
        "actions": sum(actions_by_day(Period(), actor=actor).values(), Counter()),
    }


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
    assert grid(recently, actor=actor) == dict.fromkeys(
        [("explicit", "positive"), ("explicit", "negative"), ("implicit", "negative")], 1
    )
    assert edit_labels(recently, actor=actor)["reduce_length"] == 1
    bars = time_to_decision(Period(), actor=actor)
    assert [(bar.from_ms, bar.below_ms) for bar in bars if bar.count] == [(0, 5000), (5000, 15000)]
    assert next(iter(actions_by_day(Period(), actor=actor).values())) == {"silent_accept": 1}
    assert tasks(actor=actor) == [("writer", "follow-up")]
    assert insights(project, "approval-rates", until=ago(5 * 86400)[:10]) == []


def test_the_interval_is_wilsons():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(3, 3) == pytest.approx((0.4385, 1), abs=1e-4)
    assert wilson_interval(0, 3)[0] == 0
