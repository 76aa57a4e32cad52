import re

import pytest
from standardwebhooks import Webhook

from feedback.work.models import Job
from tests.notifications.sends import channel, failed_sends, history, subscribe, work
from tests.support.problems import log_length, problem
from tests.support.visitors import Visitor

PAGES = ["/settings/channels/", "/settings/sends/", "/settings/email/", "/settings/webhooks/"]


@pytest.fixture
def failed(project, receiver):
    subscribe(project.admin, receiver)
    receiver.replies = [(400,)]
    project.agent.file()
    work(project)
    return failed_sends(project.admin)[0]


def test_a_channel_that_is_not_set_up_says_so_and_cannot_be_tested(project, admin):
    page = admin.open("/settings/channels/")

    assert "Email Not set up" in page.text
    assert not any("Send a test" in button for button in page.buttons)
    assert "FEEDBACK_EMAIL_URL" in admin.open("/settings/email/").text
    problem(project.admin.post("/channels/email/test"), 409)
    assert admin.post("/settings/channels/pigeon/test/").status == 404


def test_a_test_shows_each_endpoints_result_and_is_not_retried(project, admin, new_receiver):
    well, down = new_receiver(), new_receiver()
    subscribe(project.admin, well, name="well"), subscribe(project.admin, down, name="down")
    down.stop()
    assert "Queued" in admin.post("/settings/channels/webhooks/test/").text
    work(project)

    text = admin.open("/settings/channels/").text
    assert re.search("Test to down .* could not be reached.* Failed Test to well .* Sent", text)
    assert (well.types, failed_sends(project.admin)) == (["webhook.test"], [])


def test_a_failed_send_is_shown_with_its_cure_until_it_is_retried(project, admin, failed):
    assert channel(project.admin, "webhooks")["last_failure"] == failed
    for path in PAGES[:2]:
        assert "400 Bad Request. Check that it has the current secret" in admin.open(path).text

    assert "No send is failing" not in admin.post(f"/settings/sends/{failed['id']}/retry/").text
    work(project)

    assert "No send is failing" in admin.open("/settings/sends/").text
    assert history(project.admin)[0]["state"] == "sent"


def test_a_failed_notification_can_be_dismissed_but_a_deadline_cannot(project, admin, failed):
    deadline = Job.objects.filter(about=project.agent.file(expires_in=900)["feedback_id"])
    deadline.update(state=Job.State.FAILED, last_error="Its worker died on every try.")

    admin.post(f"/settings/sends/{failed['id']}/dismiss/")

    (left,) = failed_sends(project.admin)
    assert left["kind"] == "request.deadline"
    problem(project.admin.post(f"/sends/{left['id']}/dismiss"), 409)
    assert "1 send is being tried again" in admin.post("/settings/sends/retry/").text


def test_another_project_neither_sees_nor_retries_a_send(project, other_project, failed):
    assert failed_sends(other_project.admin) == []
    assert channel(other_project.admin, "webhooks")["last_failure"] is None
    assert other_project.admin.ok("POST", "/sends/failed/retry") == {"retried": 0}
    assert failed_sends(project.admin) == [failed]


@pytest.mark.parametrize(("role", "reading"), [("auditor", 200), ("reviewer", 403)])
def test_an_auditor_only_reads_and_a_reviewer_does_neither(
    project, receiver, failed, role, reading
):
    visitor, api = Visitor(project.member(role, role)), project.person(role, role)
    length, send, hook = log_length(project), f"/sends/{failed['id']}", "/webhooks/crm"
    form = {"name": "new", "url": receiver.url, "topics": ">", "is_enabled": True, "overlap": 0}
    actions = [f"{send}/retry", f"{send}/dismiss", "/channels/webhooks/test", f"{hook}/test"]
    actions += [f"{hook}/rotate", f"{hook}{send}/resend"]
    pages = [*actions, "/sends/retry", "/webhooks", hook, f"{hook}/remove"]

    assert {visitor.open(path).status for path in [*PAGES, f"/settings{hook}/"]} == {reading}
    lists = ("/channels", "/sends/failed", "/webhooks", hook, f"{hook}/sends")
    assert {api.get(path).status_code for path in lists} == {reading}
    assert {visitor.post(f"/settings{path}/", **form).status for path in pages} == {403}
    assert {api.post(path).status_code for path in [*actions, "/sends/failed/retry"]} == {403}
    assert (log_length(project), failed_sends(project.admin)) == (length, [failed])


def test_an_endpoint_is_added_changed_and_removed_in_the_console(project, admin, receiver):
    form = {"name": "crm", "url": receiver.url, "topics": "request.*, delivery.>"}
    (secret,) = re.findall(r"whsec_[\w+/]+=", admin.post("/settings/webhooks/", **form).text)
    admin.post("/settings/webhooks/crm/test/")
    work(project)
    assert Webhook(secret).verify(receiver.calls[0].body, receiver.calls[0].headers)
    assert "whsec_" not in admin.open("/settings/webhooks/crm/").html
    assert "name of another" in admin.post("/settings/webhooks/", **form).text

    misspelt = form | {"topics": "requets.*", "is_enabled": "False"}
    assert "matches no type" in admin.post("/settings/webhooks/crm/", **misspelt).text
    admin.post("/settings/webhooks/crm/", **form, is_enabled="False")
    assert not project.admin.ok("GET", "/webhooks/crm")["is_enabled"]

    assert "signs too, until" in admin.post("/settings/webhooks/crm/rotate/", overlap=86400).text
    assert "whsec_" not in admin.post("/settings/webhooks/crm/rotate/", overlap="x").text
    assert "no endpoints" in admin.post("/settings/webhooks/crm/remove/").text
