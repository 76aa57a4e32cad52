"""Many answers in one claim, and many pauses in one report."""

from contextlib import contextmanager
from itertools import count

import pytest
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from feedback.log.models import Entry
from reviews.delivery import leases
from reviews.delivery.claims import MOST_TRIES
from reviews.models import Delivery, Thread
from tests.reviews.delivery.test_protocol import (
    LONG_AGO,
    THREAD,
    call,
    claim,
    finish,
    lapse,
    lease,
    pause,
    problem,
    report,
)

BATCH = {"protocol": 2, "batch": True}


def pauses(number, prefix="i"):
    return [pause(f"{prefix}{index}") for index in range(number)]


def approve_all(project, number, **fields):
    return [project.reviewer.decide(r) for r in report(project.agent, *pauses(number), **fields)]


def ids_in(claimed):
    return [each["id"] for each in (claimed["delivery"], *claimed["others"])]


def column(project, name):
    rows = Delivery.objects.filter(project=project.id).order_by("position")
    return list(rows.values_list(name, flat=True))


@pytest.fixture
def database_fails(monkeypatch):
    """Gives each step a transaction of its own, and breaks off the one with a given number."""
    writing = leases.writing
    monkeypatch.setattr(leases, "_SECONDS_A_TRANSACTION", 0)

    def at(number):
        begun = count(1)

        @contextmanager
        def failing(actor):
            with writing(actor) as log:
                yield log
                if next(begun) == number:
                    raise OperationalError("The connection was lost")

        monkeypatch.setattr(leases, "writing", failing)

    return at


def test_a_try_is_counted_once_for_each_answer_that_was_tried(project):
    approve_all(project, 5)
    claimed = claim(project.agent, **BATCH)
    first, attempted, handed_back, left_out, _ = ids_in(claimed)
    for _ in range(2):
        call(
            project.agent, claimed, "renew", attempted=True, deliveries=[first, attempted, left_out]
        )
    assert column(project, "tries") == [1, 1, 0, 1, 0]

    others = {each: {"state": "waiting"} for each in (attempted, handed_back)}
    assert finish(project.agent, claimed, others=others).is_success

    assert column(project, "tries") == [1, 1, 1, 0, 0]
    assert [at is not None for at in column(project, "retry_at")] == [0, 1, 1, 0, 0]
    states = [request["delivery"]["state"] for request in project.agent.requests()]
    assert states == ["delivered", *["waiting"] * 4]


def test_a_batch_that_kills_every_resumer_is_flagged_as_far_as_it_was_attempted(project):
    requests, tries = approve_all(project, 3), 0

    while (claimed := claim(project.agent, **BATCH))["delivery"]:
        assert [each["attempted"] for each in claimed["others"]] == [tries > 0, False]
        call(project.agent, claimed, "renew", attempted=True, deliveries=ids_in(claimed)[:2])
        lapse(project)
        tries += 1

    assert tries == MOST_TRIES
    assert column(project, "state") == ["needs_operator", "needs_operator", "waiting"]
    told = {(each["request_id"], each["state"]) for each in claimed["endings"]}
    assert told == {(request["id"], "needs_operator") for request in requests[:2]}


def test_a_run_past_the_timeout_flags_all_that_it_attempted(project):
    approve_all(project, 3)
    claimed = claim(project.agent, **BATCH)
    call(project.agent, claimed, "renew", attempted=True, deliveries=ids_in(claimed)[:2])
    Delivery.objects.filter(pk=claimed["delivery"]["id"]).update(started_at=LONG_AGO)

    assert problem(call(project.agent, claimed, "renew")) == (409, "lease-lost")

    assert column(project, "state") == ["needs_operator", "needs_operator", "waiting"]
    assert problem(finish(project.agent, claimed)) == (409, "lease-lost")


def test_claiming_attempting_and_reporting_again_take_no_more_queries_for_more_pauses(project):
    def queries(number):
        approve_all(project, number, thread_id=f"t{number}")
        with CaptureQueriesContext(connection) as made:
            report(project.agent, *pauses(number), thread_id=f"t{number}")
            claimed = claim(project.agent, resumer=f"r{number}", **BATCH)
            call(project.agent, claimed, "renew", attempted=True, deliveries=ids_in(claimed))
        assert len(ids_in(claimed)) == number
        return sum("reviews_request" in q["sql"] or "reviews_delivery" in q["sql"] for q in made)

    assert 0 < queries(30) == queries(3)


@pytest.mark.parametrize("is_repeated", [True, False])
def test_a_report_that_breaks_off_is_completed_with_nothing_filed_twice(
    project, database_fails, is_repeated
):
    body = THREAD | {"token": lease(project.agent), "pauses": pauses(10)}
    database_fails(3)
    assert project.agent.post("/threads/report", json=body).status_code == 503
    assert 0 < len(project.agent.requests()) < 10

    if not is_repeated:
        lapse(project)
        body["token"] = claim(project.agent)["lease"]["token"]
    filed = project.agent.ok("POST", "/threads/report", body)["requests"]

    assert filed == project.agent.requests()
    assert [r["execution_context"]["interrupt_id"] for r in filed] == [f"i{n}" for n in range(10)]
    assert claim(project.agent) is None


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    states=st.lists(st.sampled_from(["delivered", "stale", "failed", None]), max_size=5),
    asks_next=st.integers(0, 6),
    breaks_at=st.integers(1, 4),
)
def test_a_finish_that_breaks_off_and_is_repeated_records_each_outcome_once(
    project, database_fails, states, asks_next, breaks_at
):
    name = f"t{Thread.objects.filter(project=project.id).count()}"
    requests = approve_all(project, 1 + len(states), thread_id=name)
    claimed = claim(project.agent, **BATCH)
    others = {i: {"state": s} for i, s in zip(ids_in(claimed)[1:], states, strict=True) if s}
    said = {"state": "failed", "others": others, "pauses": pauses(asks_next, "next")}

    database_fails(breaks_at)
    assert finish(project.agent, claimed, **said).is_success or (
        finish(project.agent, claimed, **said).is_success
    )
    database_fails(None)

    following = [each["id"] for each in project.agent.requests(thread_id=name, state="pending")]
    assert len(following) == asks_next
    for request, state in zip(requests, ["failed", *states], strict=True):
        delivery = project.agent.fetch(request)["delivery"]
        entries = Entry.objects.filter(about=request["feedback_id"], type="delivery.finished")
        expected = (state, 1, following) if state else ("waiting", 0, [])
        assert (delivery["state"], entries.count(), delivery["next_requests"]) == expected


def test_too_many_pauses_are_refused_and_the_lease_is_kept(project):
    held = THREAD | {"token": lease(project.agent)}

    refusal = project.agent.post("/threads/report", json=held | {"pauses": pauses(1001)})

    assert problem(refusal) == (422, "invalid")
    assert refusal.json()["detail"].startswith("pauses: a thread may wait at 1000 pauses at most")
    assert project.agent.requests() == []
    assert project.agent.post("/threads/lease", json=held).is_success
