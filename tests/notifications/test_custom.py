"""A channel that the operator names."""

import pytest

from feedback.contracts import TryLater
from feedback.routing import handlers
from feedback.work import outbox
from notifications import custom
from notifications.channels import channels
from tests.notifications.sends import channel, failed_sends, work
from tests.routing.conftest import path_to  # noqa: F401
from tests.routing.support import route, submit


class Pager:
    label = "Pager"
    topics = (">",)

    def __init__(self):
        self.sent, self.is_down = [], False

    async def send(self, notification):
        self.sent.append(notification)
        if self.is_down:
            raise TryLater("The pager is down.")


@pytest.fixture
def pager(settings, monkeypatch, path_to):  # noqa: F811
    monkeypatch.setattr(outbox, "job_kinds", dict(outbox.job_kinds))
    monkeypatch.setattr(handlers, "_built_in", dict(handlers._built_in))
    made = Pager()
    settings.CHANNELS = {"pager": path_to(made)}
    custom.register()
    yield made
    del channels["pager"]


def test_it_hears_of_its_topics_and_nothing_on_people_or_policy(project, pager):
    request = project.reviewer.decide(project.agent.file(title="Refund?"), note="Between us")
    work(project)
    by_type = {told.entry.type: told for told in pager.sent}
    assert {name.partition(".")[0] for name in by_type} == {"feedback", "request"}
    filed = by_type["request.filed"]
    assert (filed.title, filed.text, filed.url) == (
        "Request filed",
        "title: Refund?",
        request["url"],
    )
    assert "Between us" not in repr(pager.sent)


def test_a_route_can_name_it(project, pager):
    route(project, "pager:billing")
    submit(project, payload={"score": 0})
    work(project)
    (told,) = [told for told in pager.sent if told.to == "billing"]
    assert (told.title, told.text) == (
        "New feedback: rating",
        "rating from human on run r1\nscore: 0",
    )


def test_it_is_tested_shown_and_retried_like_any_other(project, pager, admin):
    pager.is_down = True
    submit(project)
    project.admin.ok("POST", "/channels/pager/test")
    work(project)
    assert channel(project.admin, "pager")["tests"][0]["state"] == "failed"
    assert "Send a test by Pager" in admin.open("/settings/channels/").buttons
    (send,) = failed_sends(project.admin)

    pager.is_down = False
    project.admin.ok("POST", f"/sends/{send['id']}/retry")
    work(project)
    assert [str(told.id) for told in pager.sent if told.entry] == [send["id"]] * 2
    assert failed_sends(project.admin) == []


def test_it_is_told_the_names_of_a_requests_files(project, pager):
    project.agent.file(title="Refund?", attachments=[{"name": n, "text": "x"} for n in "ab"])
    work(project)
    assert "title: Refund?\nattachments: a, b" in [told.text for told in pager.sent]
