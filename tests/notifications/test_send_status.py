"""What Channels says of a send is what happened to it."""

import pytest

from feedback.access.accounts import mail
from feedback.contracts import FeedbackHandlerResult
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.webhooks.queries import ROUTED_JOB
from notifications.wire import state_of
from tests.notifications.sends import channel, subscribe, work
from tests.routing.support import route, submit
from tests.support.processes import free_port

pytestmark = pytest.mark.storage


@pytest.fixture
def mend_the_mail(settings, new_mail_server):
    """Until it is called, no mail server listens."""
    settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": free_port()}}}
    return new_mail_server


@pytest.mark.parametrize(("is_answered", "state"), [(False, "sent"), (True, "skipped")])
def test_a_mail_is_sent_only_if_it_went(project, admin, mend_the_mail, is_answered, state):
    reviewer, request = project.reviewer, project.agent.file()
    work(project)
    if is_answered:
        reviewer.decide(request)
    smtp = mend_the_mail()
    work(project, even_early=True)

    failure, text = (
        channel(project.admin, "email")["last_failure"],
        admin.open("/settings/channels/").text,
    )
    assert (failure["state"], bool(smtp.mails)) == (state, not is_answered)
    assert ("Not sent" in text, "Sent" in text) == (is_answered, not is_answered)
    said = admin.post(f"/settings/sends/{failure['id']}/retry/").text
    assert ("It was not sent" if is_answered else "It has gone through") in said


def test_routed_mail_and_invitations_count_as_emails_own(project, mend_the_mail):
    kim = project.member("kim")
    route(project, f"email:{kim.email}")
    submit(project)
    with writing(project.operator) as log:
        outbox.enqueue(log, mail.INVITE_JOB, about=kim.id)
    work(project)
    assert channel(project.admin, "email")["failing"] == 2


def test_a_routed_webhook_that_fails_is_shown(project, admin, receiver):
    subscribe(project.admin, receiver, "request.expired")
    subscribe(project.admin, receiver, "request.expired", name="other")
    route(project, "webhook:crm")
    receiver.replies = [(503,)]
    submit(project)
    work(project)

    text = admin.open("/settings/channels/").text.partition("Webhooks")[2]
    assert all(part in text for part in ("1 failing", "routed to webhook:crm", "answered 503"))
    assert "No send has failed" not in text
    for path, count in (("", 1), ("crm/", 1), ("other/", 0)):
        assert admin.open(f"/settings/webhooks/{path}").text.count("routed send failing") == count

    work(project, even_early=True)
    standing = channel(project.admin, "webhooks")
    assert (standing["failing"], standing["last_failure"]["state"]) == (0, "sent")
    assert len(receiver.calls) == 2


class Overruling:
    """Middleware that has the last word, and keeps a rehearsal from its handler."""

    def dispatch(self, feedback, context, proceed):
        if not feedback.metadata.get("rehearsal"):
            proceed(feedback)
        return FeedbackHandlerResult(handled=False, detail="Ours")


@pytest.mark.parametrize(("is_rehearsal", "state"), [(False, "sent"), (True, "skipped")])
def test_middleware_does_not_hide_whether_it_went(project, receiver, settings, is_rehearsal, state):
    settings.DESK_MIDDLEWARE = [f"{__name__}.Overruling"]
    subscribe(project.admin, receiver, "request.expired")
    route(project, "webhook:crm")
    feedback_id = submit(project, metadata={"rehearsal": is_rehearsal})
    work(project)
    send = Job.objects.get(about=feedback_id, kind=ROUTED_JOB)
    assert (state_of(send), bool(receiver.calls)) == (state, not is_rehearsal)
