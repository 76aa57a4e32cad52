"""Leases, reports and deliveries, as a resumer in any language would speak them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reviews.delivery.claims import MOST_TRIES
from reviews.models import Delivery, Resumer, Thread

THREAD = {"graph": "g", "thread_id": "t"}
LONG_AGO = timezone.now() - timedelta(hours=1)


def pause(interrupt_id="i1", fingerprint="v1:a", **fields):
    return {
        "interrupt_id": interrupt_id,
        "fingerprint": fingerprint,
        "title": "Pay?",
        "prompt": "Pay?",
        **fields,
    }


def lease(api, **fields):
    return api.ok("POST", "/threads/lease", THREAD | fields)["token"]


def report(api, *pauses, thread_id="t", **fields):
    body = THREAD | {"thread_id": thread_id, "token": lease(api, thread_id=thread_id)}
    return api.ok("POST", "/threads/report", body | {"pauses": pauses, **fields})["requests"]


def claim(api, **fields):
    return api.ok("POST", "/deliveries/claim", {"graph": "g", "resumer": "r"} | fields)["claim"]


def call(api, claimed, verb, **fields):
    body = {"token": claimed["lease"]["token"], **fields}
    return api.post(f"/deliveries/{claimed['delivery']['id']}/{verb}", json=body)


def finish(api, claimed, state="delivered", pauses=(), **fields):
    return call(api, claimed, "finish", state=state, thread={"pauses": pauses}, **fields)


def approved(project, *, thread_id="t", **fields):
    (request,) = report(project.agent, pause(), thread_id=thread_id, **fields)
    return project.reviewer.decide(request)


def lapse(project):
    Thread.objects.filter(project=project.id).update(lease_ends_at=LONG_AGO)


def problem(response):
    return response.status_code, response.json()["type"].rpartition(":")[2]


def test_one_holder_at_a_time_and_each_grant_has_a_higher_token(project):
    first = lease(project.agent, holder="a")

    busy = project.agent.post("/threads/lease", json=THREAD | {"holder": "b"})
    repeated = lease(project.agent, holder="a")
    lapse(project)

    assert problem(busy) == (409, "thread-busy")
    assert first < repeated < lease(project.agent, holder="b")


def test_a_lapsed_lease_can_change_nothing_even_before_it_is_granted_again(project):
    held = THREAD | {"token": lease(project.agent)}
    lapse(project)

    renewal = project.agent.post("/threads/lease", json=held)
    late_report = project.agent.post("/threads/report", json=held | {"pauses": [pause()]})

    assert problem(renewal) == problem(late_report) == (409, "lease-lost")
    assert project.agent.requests() == []


def test_a_lease_that_lapsed_unreported_is_handed_out_for_inspection_once(project):
    lease(project.agent, carried={"context": {"tenant": "acme"}})
    assert claim(project.agent) is None
    lapse(project)

    claimed = claim(project.agent)

    assert (claimed["thread_id"], claimed["delivery"]) == ("t", None)
    assert claimed["carried"] == {"context": {"tenant": "acme"}}
    held = THREAD | {"token": claimed["lease"]["token"], "pauses": []}
    project.agent.ok("POST", "/threads/report", held)
    assert claim(project.agent) is None


def test_the_same_fingerprint_returns_its_request_open_or_closed(project):
    (request,) = report(project.agent, pause())
    assert report(project.agent, pause(title="Reworded")) == [request]

    project.agent.ok("POST", f"/requests/{request['id']}/cancel")

    assert [(r["id"], r["state"]) for r in report(project.agent, pause())] == [
        (request["id"], "cancelled")
    ]


def test_another_fingerprint_supersedes_and_an_absent_pause_is_withdrawn(project):
    report(project.agent, pause("i1"), pause("i2"))

    report(project.agent, pause("i1", "v1:b"))

    found = [(r["state"], r["reason"]) for r in project.agent.requests()]
    assert found == [("cancelled", "superseded"), ("cancelled", "withdrawn"), ("pending", None)]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"pauses": [pause(), pause()]}, "pauses"),
        ({"pauses": [pause("i0"), pause(response_schema={"type": 5})]}, "pauses.1.response_schema"),
        ({"pauses": [], "carried": {"context": {"password": "x"}}}, "carried"),
    ],
)
def test_a_bad_report_names_the_field_stores_nothing_and_keeps_the_lease(project, fields, field):
    held = THREAD | {"token": lease(project.agent)}

    response = project.agent.post("/threads/report", json=held | fields)

    assert response.json()["errors"][0]["field"].startswith(field)
    assert project.agent.requests() == []
    assert project.agent.post("/threads/lease", json=held).is_success


def test_a_delivery_from_claim_to_finish(project):
    request = approved(project, checkpoint_id="c1", version="3", carried={"context": {"n": 1}})
    event = f"/feedback/{request['feedback_id']}"
    assert project.agent.ok("GET", event)["status"] == "handled"

    claimed = claim(project.agent, version="3")

    expected = {"interrupt_id": "i1", "checkpoint_id": "c1", "answer": True, "attempted": False}
    assert expected.items() <= claimed["delivery"].items()
    assert claimed["carried"] == {"context": {"n": 1}}
    assert project.agent.fetch(request)["delivery"]["state"] == "running"
    assert problem(project.agent.post("/threads/lease", json=THREAD)) == (409, "thread-busy")

    delivery = finish(project.agent, claimed, run="paused", pauses=[pause("i2")]).json()

    (following,) = project.agent.requests(state="pending")
    assert (delivery["state"], delivery["next_requests"]) == ("delivered", [following["id"]])
    assert project.agent.ok("GET", event)["status"] == "resolved"
    assert problem(finish(project.agent, claimed, "failed")) == (409, "lease-lost")


def test_a_dead_resumers_delivery_is_claimed_again_and_remembers_the_attempt(project):
    request = approved(project)
    dead = claim(project.agent)
    assert call(project.agent, dead, "renew", attempted=True).is_success
    lapse(project)
    assert project.agent.fetch(request)["delivery"]["state"] == "waiting"

    assert claim(project.agent)["delivery"]["attempted"] is True

    for late in (call(project.agent, dead, "renew"), finish(project.agent, dead)):
        assert problem(late) == (409, "lease-lost")


def test_racing_resumers_each_get_a_different_delivery(project):
    for number in range(5):
        approved(project, thread_id=f"t{number}")

    def take(number):
        try:
            return claim(project.agent, resumer=f"r{number}")
        finally:
            connection.close()

    with ThreadPoolExecutor(12) as pool:
        claims = list(filter(None, pool.map(take, range(12))))
    # Each tries only the first four that it saw. If all saw the same, one is left for later.
    claims += filter(None, [claim(project.agent, resumer="woken")])

    assert sorted(claimed["thread_id"] for claimed in claims) == [f"t{n}" for n in range(5)]


def test_a_threads_deliveries_go_in_order_and_a_flagged_one_holds_back_the_rest(project):
    pauses = [pause("i1"), pause("i2")]
    for request in report(project.agent, *pauses)[::-1]:
        project.reviewer.decide(request)

    first = claim(project.agent)
    assert (first["delivery"]["interrupt_id"], claim(project.agent)) == ("i2", None)
    finish(project.agent, first, "failed", pauses)
    assert claim(project.agent) is None

    project.reviewer.ok("POST", f"/deliveries/{first['delivery']['id']}/dismiss")

    assert claim(project.agent)["delivery"]["interrupt_id"] == "i1"


def test_only_someone_who_may_decide_retries_and_only_what_is_flagged(project):
    approved(project)
    claimed = claim(project.agent)
    retry = f"/deliveries/{claimed['delivery']['id']}/retry"
    assert project.reviewer.post(retry).status_code == 409
    finish(project.agent, claimed, "failed", cause="password=hunter2hunter2 was refused")
    assert "hunter2" not in project.agent.get("/requests").text

    for outsider in (project.agent, project.person("auditor", "auditor")):
        assert outsider.post(retry).status_code == 403
    assert project.reviewer.ok("POST", retry)["state"] == "waiting"
    assert claim(project.agent)["delivery"]["id"] == claimed["delivery"]["id"]


@pytest.mark.parametrize(("dies", "state"), [(True, "needs_operator"), (False, "failed")])
def test_a_delivery_that_never_gets_anywhere_is_flagged_in_the_end(project, dies, state):
    request, tries = approved(project), 0

    while (claimed := claim(project.agent)) and claimed["delivery"]:
        tries += 1
        if dies:
            lapse(project)
        else:
            finish(project.agent, claimed, "waiting", cause="no database")
            Delivery.objects.filter(project=project.id).update(retry_at=LONG_AGO)

    assert (tries, project.agent.fetch(request)["delivery"]["state"]) == (MOST_TRIES, state)


def test_a_delivery_that_is_handed_back_waits_before_its_next_try(project):
    approved(project)
    before = timezone.now()
    finish(project.agent, claim(project.agent), "waiting", cause="no database")

    assert Delivery.objects.get(project=project.id).retry_at > before + timedelta(seconds=0.4)
    Delivery.objects.filter(project=project.id).update(retry_at=timezone.now() + timedelta(1))
    assert claim(project.agent) is None


@pytest.mark.parametrize("old", ["1", None])
def test_an_answer_is_left_for_a_live_resumer_of_its_own_version(project, old):
    claim(project.agent, resumer="old", version=old)
    approved(project, version=old)

    assert claim(project.agent, resumer="new", version="2") is None
    Resumer.objects.filter(project=project.id, name="old").update(seen_at=LONG_AGO)
    assert claim(project.agent, resumer="new", version="2")["delivery"]["version"] == old


def test_ask_again_files_the_same_question_once_while_the_graph_waits(project):
    (request,) = report(project.agent, pause(prompt={"secret": "s"}, expires_in=600, queue="q"))
    again = f"/requests/{request['id']}/ask-again"
    assert project.reviewer.post(again).status_code == 409
    project.agent.ok("POST", f"/requests/{request['id']}/cancel")
    assert project.agent.post(again).status_code == 403

    new = project.reviewer.ok("POST", again)

    same = ("prompt", "masked", "queue", "execution_context")
    assert [new[name] for name in same] == [request[name] for name in same]
    assert new["expires_at"] > request["expires_at"]
    assert project.reviewer.ok("POST", again)["id"] == new["id"]
    assert report(project.agent, pause())[0]["id"] == new["id"]
    report(project.agent)
    assert project.reviewer.post(f"/requests/{new['id']}/ask-again").status_code == 409


def test_a_request_that_a_resumer_files_belongs_to_the_threads_agent(project):
    approved(project)
    runner = project.key(["resume"])
    finish(runner, claim(runner), pauses=[pause("i2")])
    (following,) = project.agent.requests(state="pending")

    assert project.agent.post(f"/requests/{following['id']}/cancel").is_success


def test_scopes_and_limits_hold(project):
    approved(project)
    who = {"graph": "g", "resumer": "r"}

    refused = [
        project.key(["resume"]).post("/threads/lease", json=THREAD),
        project.key(["write"]).post("/deliveries/claim", json=who),
        project.key(graphs=["other"]).post("/threads/lease", json=THREAD),
        project.key(graphs=["other"]).post("/deliveries/claim", json=who),
        call(project.key(graphs=["other"]), claim(project.agent), "renew"),
    ]

    assert [response.status_code for response in refused] == [403] * 5


def test_another_project_shares_neither_threads_nor_deliveries(project, other_project):
    request = approved(project)
    assert claim(other_project.agent) is None
    claimed = claim(project.agent)

    assert report(other_project.agent) == []
    assert finish(other_project.agent, claimed).status_code == 404
    for path in (
        f"deliveries/{claimed['delivery']['id']}/retry",
        f"requests/{request['id']}/ask-again",
    ):
        assert other_project.admin.post(f"/{path}").status_code == 404
