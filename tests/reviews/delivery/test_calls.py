"""Tool calls, as a claimant in any language would speak them, and as people then see them."""

import json
import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from feedback.domain.actors import DEFAULT_SCOPES
from feedback.log.models import Content
from notifications.chat.text import status_lines
from notifications.stuck.queries import groups_of, not_yet_alerted
from reviews import diagnosis, wakeups
from reviews.delivery.calls.actions import sweep
from reviews.models import Delivery, Ending, Request, Thread
from tests.support import team
from tests.support.problems import faulty_fields
from tests.support.races import race
from tests.support.samples import approval
from tests.support.waits import eventually

CONTEXT = {"graph_id": "billing", "thread_id": "s"}
CALL = {"title": "Pay", "prompt": approval({"amount": 5}), "execution_context": CONTEXT, "key": "k"}


def file(api, **fields):
    return api.ok("POST", "/calls", CALL | fields)


def claim(api, request, holder="h"):
    return api.ok("POST", f"/calls/{request['id']}/claim", {"holder": holder})


def report(api, status, holder="h", **fields):
    return api.ok("POST", "/calls/report", {"holder": holder, "status": status, **fields})


def decided(project, decision="approve", **fields):
    return project.reviewer.decide(file(project.agent, **fields)["request"], decision)


def claimed(project, **fields):
    request = decided(project, **fields)
    assert claim(project.agent, request)["status"] == "claimed"
    return request


def end_lease(request):
    Thread.objects.filter(pk=request["id"]).update(lease_ends_at=timezone.now() - timedelta(1))


def silent(project, **fields):
    end_lease(request := claimed(project, **fields))
    sweep()
    return request


def lapsed(project, decision="approve"):
    request = decided(project, decision, collect_within=0.001)
    eventually(lambda: sweep() or project.agent.fetch(request)["delivery"]["state"] == "stale")
    return request


def reported(status, **fields):
    def make(project):
        claimed(project)
        return report(project.agent, status, **fields)["request"]

    return make


def approve_all(project):
    team.auto_rule(project, "approve", {"path": "args.amount", "operator": "lt", "value": 10})


def test_of_twenty_racing_claimants_one_gets_the_approval(project):
    request, api = decided(project), project.agent

    replies = race(lambda: claim(api, request, uuid4().hex) for _ in range(20))

    assert sorted(each["status"] for each in replies) == ["claimed"] + ["running"] * 19
    assert sum(each["claim"] is not None for each in replies) == 1


def test_twenty_racing_filings_that_a_rule_approves_make_one_request_and_one_claim(project):
    approve_all(project)
    api = project.agent

    replies = race(lambda: file(api, holder=uuid4().hex) for _ in range(20))

    assert sorted(each["status"] for each in replies) == ["claimed"] + ["running"] * 19
    assert len({each["request"]["id"] for each in replies}) == 1


@pytest.mark.parametrize("once", [{"key": "k"}, {"key": None, "idempotency_key": "i"}])
@pytest.mark.parametrize(("decision", "status"), [("approve", "claimed"), ("reject", "refused")])
def test_a_holder_that_repeats_its_filing_gets_the_same_reply(project, once, decision, status):
    team.auto_rule(project, decision, {"path": "args.amount", "operator": "lt", "value": 10})

    replies = [file(project.agent, holder="h", **once) for _ in range(2)]

    assert [each["status"] for each in replies] == [status, status]
    assert len(project.agent.requests()) == 1


def test_calls_of_one_session_do_not_wait_for_one_another(project):
    silent(project, key="a")
    other = decided(project, prompt=approval({"amount": 6}))
    third = decided(project, prompt=approval({"amount": 7}))

    assert claim(project.agent, third, "h3")["status"] == "claimed"
    assert claim(project.agent, other, "h2")["status"] == "claimed"


def test_only_the_agent_that_filed_a_call_has_it(project):
    request = decided(project)
    other = project.key(name="other", granted_graphs=["billing"], scopes=DEFAULT_SCOPES)

    for api in (other, project.admin):
        assert api.post(f"/calls/{request['id']}/claim", json={"holder": "h"}).status_code == 403
        assert file(api)["status"] == "pending"
    next_key = project.key(["write"])
    assert file(next_key, holder="h")["request"]["id"] == request["id"]
    assert other.post("/calls/report", json={"holder": "h", "status": "error"}).status_code == 409


def test_nothing_takes_a_call_for_a_pause(project, kim, caplog, monkeypatch):
    waiting, running = decided(project, key="a"), claimed(project, key="b")
    project.admin.ok("POST", f"/requests/{file(project.agent)['request']['id']}/cancel")
    later = timezone.now() + timedelta(minutes=30)

    wakeups.sweep()
    assert "billing" not in caplog.text
    assert project.row.slug not in str(list(diagnosis.answers()))
    assert "billing" not in kim.open("/graphs/").text
    assert "resume" not in kim.open(waiting).text.lower()
    who = {"graph": "billing", "resumer": "r", "protocol": 2}
    assert project.agent.ok("POST", "/deliveries/claim", who)["claim"] is None
    assert project.agent.ok("POST", "/threads/lease", {"graph": "billing", "thread_id": "s"})
    path, said = f"/deliveries/{running['delivery']['id']}/finish", {"state": "failed", "token": 1}
    assert project.agent.post(path, json=said).status_code == 409
    assert not Ending.objects.filter(request__project=project.id).exists()
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert not not_yet_alerted().filter(project=project.id).exists()


def test_a_lease_is_renewed_until_the_silence_is_on_record(project):
    request, renewal = claimed(project), {"holder": "h"}
    end_lease(request)
    assert project.agent.ok("GET", f"/calls/{request['id']}")["status"] == "unknown"

    project.agent.ok("POST", "/calls/renew", renewal)
    assert project.agent.ok("GET", f"/calls/{request['id']}")["status"] == "running"

    end_lease(request)
    assert claim(project.agent, request)["status"] == "unknown"
    assert project.agent.post("/calls/renew", json=renewal).status_code == 409


def test_no_rule_approves_a_call_whose_twin_may_have_run(project, kim):
    approve_all(project)
    first = file(project.agent, holder="h")["request"]
    end_lease(first)

    repeat = file(project.agent, holder="h2")

    assert repeat["status"] == "pending"
    assert "This call may already have run" in kim.open(repeat["request"]).text
    assert file(project.agent, prompt=approval({"amount": 6}), holder="h3")["status"] == "claimed"
    kim.submit(kim.open(first), "Dismiss")
    assert file(project.agent, key="other", holder="h4")["status"] == "claimed"


def test_a_failure_is_flagged_only_if_a_person_approved(project):
    approve_all(project)
    file(project.agent, holder="h")

    assert not report(project.agent, "error")["request"]["delivery"]["is_flagged"]


@pytest.mark.parametrize(
    ("make", "words", "buttons", "reason"),
    [
        (decided, "The tool has not run. The approval lapses unless", [], None),
        (claimed, "The tool is running", [], None),
        (reported("success", result="<b>Paid</b>"), "<b>Paid</b>", [], None),
        (reported("handed_over"), "The desk has not seen whether it did", [], None),
        (reported("error", detail="No funds"), "was run, and failed", ["Dismiss"], "tool_failed"),
        (reported("not_run"), "The tool did not run", ["Dismiss"], "tool_failed"),
        (lapsed, "The approval lapsed", ["Dismiss"], "call_unused"),
        (silent, "The outcome is unknown", ["Retry", "Dismiss"], "call_unknown"),
        (lambda p: silent(p, key=None), "have the agent ask again", ["Dismiss"], "call_unknown"),
        (lambda p: decided(p, "reject"), "The tool will not run", [], None),
        (lambda p: lapsed(p, "reject"), "never came back for the answer", [], None),
    ],
)
def test_the_page_and_the_alert_say_how_it_stands(project, kim, make, words, buttons, reason):
    page = kim.open(make(project))

    assert words in page.text
    assert not re.search(r"(?i)the graph|a graph|resum", page.text)
    assert [each for each in page.buttons if each in {"Retry", "Dismiss"}] == buttons
    alerts = groups_of(not_yet_alerted().filter(project=project.id))
    assert [each.reason for each in alerts] == ([reason] if reason else [])


def test_a_chats_card_says_that_the_outcome_is_unknown(project):
    request = Request.objects.get(pk=silent(project)["id"])

    lines = status_lines(request, request.latest_revision())

    assert lines[1].startswith("The outcome is unknown. The tool may or may not have run")


def test_the_thread_page_tells_a_calls_story(project, kim):
    request = silent(project)
    kim.submit(kim.open(request), "Retry")
    claim(project.agent, request, "h2")
    report(project.agent, "success", "h2", result="Paid 5")

    text = kim.open("/threads/s/").text

    steps = ("collected the approval", "outcome is unknown", "once more", "ran the tool", "Paid 5")
    assert sorted(steps, key=text.index) == list(steps)


def test_erasing_a_session_takes_its_calls_and_waits_for_one_that_runs(project, kim):
    secret = approval({"to": "zebulon"})
    claimed(project, prompt=secret, key="done")
    report(project.agent, "success", result="Paid zebulon")
    waiting, running = decided(project, prompt=secret), decided(project, key="running")
    claim(project.agent, running, "h2")

    project.admin.post("/erasures", json={"thread_id": "s"})
    assert project.agent.fetch(running)["state"] == "approved"
    end_lease(running)
    project.admin.ok("POST", "/erasures", {"thread_id": "s"})

    assert claim(project.agent, waiting, "h3")["refusal"]["reason"] == "erased"
    assert "The outcome is unknown" in kim.open(running).text
    rows = [model.objects.filter(project=project.id) for model in (Request, Delivery)]
    stored = [*Content.objects.filter(entry__project=project.id).values_list("body")]
    assert "zebulon" not in json.dumps([stored, *(list(r.values()) for r in rows)], default=str)
    assert {each.call_key for each in rows[0]} == {None}
    assert not Thread.objects.filter(project=project.id, graph="billing").exists()
    assert file(project.agent, prompt=secret, holder="h4")["status"] == "pending"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"prompt": "Pay?"}, "prompt"),
        ({"execution_context": {}}, "execution_context.graph_id"),
        ({"options": [1]}, "options"),
        ({"idempotency_key": "i"}, "idempotency_key"),
        ({"masked": [["amount"]]}, "fingerprint"),
        ({"masked": [["amount"]], "fingerprint": "f"}, "masked.0"),
        ({"masked": [[]], "fingerprint": "f"}, "masked.0"),
        ({"collect_within": 0}, "collect_within"),
    ],
)
def test_what_is_no_call_is_refused_by_name(project, fields, field):
    assert faulty_fields(project.agent.post("/calls", json=CALL | fields)) == [field]


def test_a_secret_that_the_caller_did_not_mask_still_binds_the_key(project):
    first = decided(project, prompt=approval({"password": "one"}))

    other = file(project.agent, prompt=approval({"password": "two"}), holder="h2")

    assert other["status"] == "pending"
    said = claim(project.agent, first)["claim"]
    assert (said["args"], said["masked"]) == ({"password": "[masked]"}, [["password"]])
