"""The desk's own handlers: a review, a mail and a webhook. Slack's are with its stand-in."""

import pytest
from standardwebhooks import Webhook

from feedback.work import outbox
from feedback.work.models import Job
from reviews.actions.outcomes import expire_request
from tests.notifications.sends import work
from tests.routing.support import fetch, handlings, route, submit
from tests.support.problems import faulty_fields
from tests.support.receivers import html_of, text_of
from tests.support.samples import approval, nested
from tests.support.stored import tables_holding


def settle(project):
    """Until nothing is left, so a loop would not end."""
    for _ in range(20):
        job = outbox.ready().filter(project=project.id).order_by("id").first()
        if job is None:
            return
        outbox.run(job.id)
    pytest.fail("Handlers keep making work for each other.")


@pytest.mark.parametrize(("verdict", "status"), [("approve", "resolved"), ("reject", "rejected")])
def test_a_review_is_opened_once_and_its_verdict_closes_the_event(project, verdict, status):
    project.admin.ok("PUT", "/queues/quality", {})
    route(project, "review:quality", "review")
    place = {"thread_id": "t", "interrupt_id": "i"}
    fields = {"subject_id": "kim", "metadata": {"priority": "high"}, "execution_context": place}
    feedback_id = submit(project, payload=approval(), **fields)
    settle(project)

    (request,) = project.dashboard.requests()
    assert (request["queue"], request["priority"]) == ("quality", "high")
    assert (request["prompt"], request["dialect"]) == ({"feedback": approval()}, "free")
    assert fetch(project, request["feedback_id"])["subject_id"] == "kim"
    assert request["url"] in handlings(project, feedback_id)["review"]["detail"]
    assert fetch(project, feedback_id)["status"] == "handled"

    project.reviewer.decide(request, verdict)
    settle(project)
    closed = fetch(project, feedback_id)
    assert (closed["status"], closed["resolution"]["request_id"]) == (status, request["id"])
    assert len(project.dashboard.requests()) == 1


def test_a_review_that_expires_opens_no_other_and_closes_nothing(project):
    route(project, "review")
    feedback_id = submit(project)
    settle(project)
    expire_request(project.dashboard.requests()[0]["feedback_id"], project_id=project.id)
    settle(project)
    assert [request["state"] for request in project.dashboard.requests()] == ["expired"]
    assert fetch(project, feedback_id)["status"] == "handled"


def test_a_verdict_leaves_an_event_that_was_closed_meanwhile(project):
    route(project, "review")
    feedback_id = submit(project)
    settle(project)
    project.agent.ok("POST", f"/feedback/{feedback_id}/cancel")
    project.reviewer.decide(project.dashboard.requests()[0], "reject")
    settle(project)
    assert fetch(project, feedback_id)["status"] == "cancelled"
    assert not Job.objects.filter(Job.HAS_ERROR, project=project.id).exists()


def test_the_deepest_payload_can_still_be_reviewed(project):
    route(project, "review")
    feedback_id = submit(project, payload=nested(64))
    settle(project)
    assert handlings(project, feedback_id)["review"]["handled"]


def test_an_agent_cannot_pass_its_own_request_off_as_an_events_review(project):
    feedback_id = submit(project)
    project.reviewer.decide(project.agent.file(idempotency_key=f"review-of:{feedback_id}"))
    settle(project)
    assert fetch(project, feedback_id)["status"] == "received"


def test_a_mail_goes_to_a_member_with_no_users_text_in_a_header(project, other_project, smtp):
    address, stranger = project.member("kim").email, other_project.member("kim").email
    refusal = project.admin.put("/routes/all", json={"handlers": [f"email:{stranger}"]})
    assert faulty_fields(refusal) == ["handlers.0"]
    route(project, f"email:{address}")
    feedback_id = submit(project, category="Win\nBcc: a@b.c", payload={"note": "<b>Hi</b>\nthere"})
    work(project)

    (mail,) = smtp.mails
    assert mail.recipients == [address]
    assert not any("Win" in value for value in mail.values())
    assert "> note: <b>Hi</b> there" in text_of(mail)
    assert "&lt;b&gt;Hi" in html_of(mail)
    assert all(f"/feedback/{feedback_id}/" in part(mail) for part in (text_of, html_of))
    assert fetch(project, feedback_id)["status"] == "received"


def test_a_webhook_is_signed_and_keeps_its_id_across_tries(project, receiver):
    secret = project.admin.ok("PUT", "/webhooks/crm", {"url": receiver.url, "topics": []})["secret"]
    route(project, "webhook:crm", sources=["tool"])
    receiver.replies = [(503,)]
    submit(project)
    feedback_id = submit(project, source="tool", payload={"error": "slow"})
    for _ in range(2):
        work(project, even_early=True)

    first, second = receiver.calls
    body = Webhook(secret).verify(second.body, second.headers)
    assert (body["about"], body["data"]["payload"]) == (feedback_id, {"error": "slow"})
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert handlings(project, feedback_id)["webhook:crm"]["detail"] == "Sent by webhook."


def test_erasing_a_person_takes_their_address_out_of_routes_and_results(project, smtp):
    gone, stays = project.member("kim").email, project.member("lee").email
    route(project, f"email:{gone.upper()}", f"email:{stays}")
    sent = submit(project)
    work(project)
    submit(project)
    project.admin.ok("POST", "/erasures", {"person": gone})
    work(project)
    assert tables_holding(gone) == set()
    assert [len(smtp.to(name)) for name in ("kim", "lee")] == [1, 2]
    assert len(handlings(project, sent)) == 2
