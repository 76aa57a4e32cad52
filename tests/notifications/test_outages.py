"""The running server, beside a mail server and receivers that fail."""

import pytest
from standardwebhooks import Webhook

from feedback.work.outbox import THREADS_PER_LANE
from tests.notifications.sends import failed_sends, subscribe
from tests.support.receivers import text_of
from tests.support.waits import eventually


@pytest.fixture
def desk(new_desk, smtp):
    return new_desk(
        FEEDBACK_EMAIL_URL=smtp.url,
        FEEDBACK_PRIVATE_HOSTS="127.0.0.1",
        FEEDBACK_LEASE_SECONDS=2,
        FEEDBACK_SEND_TIMEOUT=600,
    )


def test_what_hangs_holds_up_no_request_decision_deadline_or_other_endpoint(
    desk, smtp, new_receiver
):
    hanging, well = new_receiver(), new_receiver()
    hanging.may_reply.clear()
    smtp.hangs = True
    desk.serve()
    subscribe(desk.admin, hanging, ">", name="hanging")
    subscribe(desk.admin, well, "request.decided", name="well")
    requests = [desk.agent.file() for _ in range(THREADS_PER_LANE + 1)]
    eventually(lambda: len(smtp.held) == THREADS_PER_LANE and hanging.calls)

    assert {desk.reviewer.decide(request)["state"] for request in requests} == {"approved"}
    assert desk.agent.fetch(desk.agent.file(expires_in=0.1), wait=30)["state"] == "expired"
    assert [call.json["url"] for call in well.wait_for(4)] == [each["url"] for each in requests]
    assert len(hanging.calls) == 1


@pytest.mark.faults
def test_what_was_owed_during_an_outage_arrives_after_a_kill(desk, smtp, receiver):
    desk.serve()
    secret = subscribe(desk.admin, receiver, "request.filed", "request.decided")
    smtp.stop(), receiver.stop()
    waiting, decided = desk.agent.file(), desk.reviewer.decide(desk.agent.file())
    eventually(lambda: {s["channel"] for s in failed_sends(desk.admin)} == {"email", "webhooks"})

    desk.server.kill()
    smtp.start(), receiver.start()
    desk.serve()

    sent = [Webhook(secret).verify(call.body, call.headers) for call in receiver.wait_for(3)]
    assert [message["url"] for message in sent] == [waiting["url"], *[decided["url"]] * 2]
    eventually(lambda: len(smtp.mails) >= 3 and not failed_sends(desk.admin))
    assert [waiting["url"] in text_of(mail) for mail in smtp.mails] == [True] * 3
    desk.assert_log_verifies()


@pytest.mark.faults
def test_a_send_that_a_kill_cut_short_is_repeated_under_the_same_id(desk, smtp, receiver):
    receiver.may_reply.clear()
    smtp.hangs = True
    desk.serve()
    subscribe(desk.admin, receiver)
    desk.agent.file()
    eventually(lambda: len(smtp.held) == 3 and receiver.calls)

    desk.server.kill()
    receiver.may_reply.set()
    smtp.hangs = False
    desk.serve()

    cut_short, repeated = receiver.wait_for(2)
    assert cut_short.headers["webhook-id"] == repeated.headers["webhook-id"]
    eventually(lambda: len(smtp.mails) == 3)
    assert {m["Message-ID"] for m in smtp.mails} == {m["Message-ID"] for m in smtp.held}


@pytest.mark.faults
def test_a_mail_server_that_hangs_is_given_up_on_and_a_digest_comes_later(desk, smtp):
    smtp.hangs = True
    desk.serve(FEEDBACK_SEND_TIMEOUT=0.5, FEEDBACK_EMAIL_DIGEST_SECONDS=0.5)
    for person, frequency in (("admin", "never"), ("second", "never"), ("reviewer", "digest")):
        getattr(desk, person).ok("PUT", "/email-preference", {"frequency": frequency})
    desk.agent.file()
    (send,) = eventually(lambda: failed_sends(desk.admin))
    assert "timed out" in send["last_error"]

    smtp.hangs = False

    (mail,) = eventually(lambda: smtp.mails)
    assert mail["Subject"] == "[default] 1 request needs your decision"
