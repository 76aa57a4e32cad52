"""Work that the desk keeps back: from old runners, and until a person accepts a risk."""

import pytest

from feedback.log.models import Entry
from feedback.log.replay import Change
from reviews import diagnosis, wakeups
from reviews.models import Ending, Resumer, Thread
from tests.reviews.delivery.test_protocol import (
    LONG_AGO,
    THREAD,
    approved,
    claim,
    finish,
    lapse,
    lease,
    pause,
    problem,
    report,
)

OLD_RUNNER = {"graph": "g", "resumer": "old"}


def run_by_a_new_client(project):
    held = THREAD | {"token": lease(project.agent, protocol=2), "pauses": [pause()]}
    return project.agent.ok("POST", "/threads/report", held)["requests"][0]


def held_rejection(project, **fields):
    (request,) = report(project.agent, pause(**fields))
    project.reviewer.decide(request, "reject")
    held = {"cause": "`pay` has changed.", "override": "code:2", "pauses": [pause()]}
    delivery = finish(project.agent, claim(project.agent), "needs_operator", **held).json()
    return request, f"/deliveries/{delivery['id']}/deliver-anyway"


def logged(request, entry_type):
    entries = Entry.objects.filter(about=request["feedback_id"], type=entry_type)
    return [Change.of(entry) for entry in entries.order_by("position")]


def test_an_old_runner_serves_old_threads_and_is_told_now_and_then_of_the_others(project):
    project.reviewer.decide(run_by_a_new_client(project))
    report(project.agent, pause())  # An old agent's run does not lower what the thread needs.
    approved(project, thread_id="older")

    assert claim(project.agent, **OLD_RUNNER)["thread_id"] == "older"
    for _ in range(2):
        told = project.agent.post("/deliveries/claim", json=OLD_RUNNER)
        assert problem(told) == (503, "unavailable")
        assert "too old for some threads of 'g'" in told.json()["detail"]
        assert claim(project.agent, **OLD_RUNNER) is None
        Resumer.objects.filter(project=project.id).update(warned_at=LONG_AGO)

    assert claim(project.agent, protocol=2)["thread_id"] == "t"


def test_the_doctor_names_a_graph_whose_runners_are_all_too_old(project):
    def findings():
        return [str(each) for each in diagnosis.answers() if f"in {project.row.slug} " in str(each)]

    claim(project.agent, **OLD_RUNNER)
    approved(project, thread_id="older")
    assert findings() == []

    project.reviewer.decide(run_by_a_new_client(project))
    (finding,) = findings()
    assert "are too old. Answers that wait: 1." in finding

    claim(project.agent, protocol=2)
    assert findings() == []


def test_an_old_runner_does_not_inspect_a_new_thread(project):
    lease(project.agent, protocol=2)
    assert claim(project.agent, **OLD_RUNNER) is None
    lapse(project)

    assert project.agent.post("/deliveries/claim", json=OLD_RUNNER).status_code == 503
    assert claim(project.agent, **OLD_RUNNER) is None
    assert claim(project.agent, protocol=2)["thread_id"] == "t"


def test_an_answer_is_not_left_for_a_runner_of_its_version_that_is_too_old_for_it(project):
    claim(project.agent, **OLD_RUNNER)
    project.reviewer.decide(run_by_a_new_client(project))

    assert claim(project.agent, protocol=2, version="2")["delivery"]["version"] is None


def test_delivering_anyway_is_logged_with_who_did_it_and_what_they_were_told(project):
    request, anyway = held_rejection(project)

    refused = project.reviewer.post(anyway, json={"override": "code:1"})
    delivery = project.reviewer.ok("POST", anyway, {"override": "code:2"})

    assert problem(refused) == (409, "stale-digest")
    assert (delivery["state"], delivery["override"]) == ("waiting", None)
    (entry,) = logged(request, "delivery.overridden")
    assert entry.actor == project.agent.fetch(request)["decisions"][0]["actor"]
    assert (entry.data["override"], entry.data["cause"]) == ("code:2", "`pay` has changed.")
    assert project.reviewer.post(anyway, json={"override": "code:2"}).status_code == 409


def test_an_accepted_risk_outlasts_a_resumer_that_dies(project):
    _, anyway = held_rejection(project)
    project.reviewer.ok("POST", anyway, {"override": "code:2"})
    claim(project.agent)
    lapse(project)

    assert claim(project.agent)["delivery"]["overridden"] == "code:2"


def test_only_someone_who_could_have_approved_may_deliver_anyway(project):
    project.admin.ok("PUT", "/queues/default", {"exclude_requester": True})
    _, anyway = held_rejection(project, requested_by=project.email("asker"))
    outsiders = [
        project.agent,
        project.person("auditor", "auditor"),
        project.person("asker"),
        project.key(["decide"], queues=["other"]),
    ]

    statuses = [each.post(anyway, json={"override": "code:2"}).status_code for each in outsiders]

    assert statuses == [403] * 4


@pytest.mark.parametrize(
    ("decision", "state", "is_flagged"),
    [("approve", "stale", True), ("reject", "stale", False), ("reject", "failed", True)],
)
def test_the_log_says_whether_a_delivery_was_flagged(project, decision, state, is_flagged):
    request = project.reviewer.decide(*report(project.agent, pause()), decision)

    finish(project.agent, claim(project.agent), state)

    assert [entry.data["flagged"] for entry in logged(request, "delivery.finished")] == [is_flagged]


def test_an_approval_that_the_agents_own_code_overtook_is_flagged_and_is_an_ending(project):
    request = approved(project)

    report(project.agent, answered=["i1"])

    assert project.agent.fetch(request)["delivery"]["is_flagged"]
    assert [each["state"] for each in claim(project.agent, protocol=2)["endings"]] == ["stale"]


def test_an_ending_outlasts_a_resumer_that_dies_and_wakes_only_those_who_take_it(
    project, monkeypatch
):
    (request,) = report(project.agent, pause(prompt="Which?", options=["a", "b"]))
    project.reviewer.decide(request, "reject")
    woken = []
    monkeypatch.setattr(wakeups, "wake_resumers", lambda *graph: woken.append(graph))
    claim(project.agent, **OLD_RUNNER)
    wakeups.sweep()
    assert (project.id, "g") not in woken

    first = claim(project.agent, protocol=2)
    lapse(project)
    Thread.objects.filter(project=project.id).update(inspect_at=None)
    wakeups.sweep()

    assert (project.id, "g") in woken
    expected = [{"request_id": request["id"], "state": "rejected", "cause": None}]
    assert first["endings"] == claim(project.agent, protocol=2)["endings"] == expected


def test_erasing_a_request_takes_its_warnings_its_ending_and_the_threads_held_messages(project):
    written = [{"role": "user", "text": "I am Kim Osei, password=hunter2hunter2"}]
    asked = [pause("i1", warnings=["Kim Osei"]), pause("i2"), pause("i3")]
    report(project.agent, *asked)
    asked[0]["warnings"] = ["Kim Osei, again"]
    cancelled, waiting, _ = report(project.agent, *asked, held_messages=written)
    threads = Thread.objects.filter(project=project.id, name="t")
    assert "Kim Osei" in str(threads.get().held_messages)
    assert "hunter2" not in str(threads.get().held_messages)
    project.agent.ok("POST", f"/requests/{cancelled['id']}/cancel", {"reason": "Kim Osei asked"})
    project.reviewer.decide(waiting)

    for request in (cancelled, waiting):
        project.admin.ok("POST", "/erasures", {"feedback_id": request["feedback_id"]})

    assert threads.get().held_messages == []
    assert not Ending.objects.filter(request__project=project.id).exists()
    assert not Entry.objects.filter(project=project.id, content__body__contains="Osei").exists()
    assert project.agent.fetch(cancelled)["warnings"] == []
    assert not project.agent.fetch(waiting)["delivery"]["is_flagged"]
