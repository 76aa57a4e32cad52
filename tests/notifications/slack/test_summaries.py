"""Back-pressure, with the outbox worked by hand so that no clock decides the result."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from feedback.domain.actors import Actor
from feedback.log.writing import writing
from feedback.work import outbox
from notifications.slack.models import Card, Summary
from reviews.actions.changes import record_columns
from reviews.models import Request
from tests.notifications.slack.sends import sends_of, work


@pytest.fixture(autouse=True)
def _two_cards_a_minute(settings):
    settings.SLACK_CARDS_PER_MINUTE = 2


def file_some(project, count, **fields):
    return [project.agent.file(title=f"Refund {number}", **fields) for number in range(count)]


def let_pass(project, **span):
    for model in (Card, Summary):
        model.objects.filter(project=project.id).update(
            placed_at=F("placed_at") - timedelta(**span)
        )


def test_past_the_rate_requests_are_gathered_until_the_flood_is_over(project, slack, channel):
    requests = file_some(project, 5)
    work(project)
    *cards, summary = slack.messages(channel)
    assert [bool(card.buttons["Approve"]) for card in cards] == [True, True]
    assert "3 are gathered here. Still waiting: 3.\nRefund 2" in summary.words

    for request in requests[2:]:
        project.reviewer.decide(request)
    let_pass(project, seconds=61)
    (later,) = file_some(project, 1)
    work(project)
    assert "None is waiting now" in slack.messages(channel)[2].words
    assert "Approve" in slack.card(channel, later).buttons


def test_an_urgent_request_goes_ahead_of_a_floods_backlog(project, channel):
    file_some(project, 3)
    (urgent,) = file_some(project, 1, priority="urgent")
    first = outbox.ready().filter(project=project.id).earliest("due_at")
    assert str(first.about) == urgent["feedback_id"]


def test_a_summary_holds_one_projects_requests(project, other_project, slack, channel):
    shared = slack.new_channel()
    for each in (project, other_project):
        each.admin.ok("PUT", "/queues/default", {"slack_channel": shared})
        file_some(each, 3)
        work(each)

    ours, theirs = (each.words for each in slack.messages(shared) if "gathered" in each.words)
    assert f"in {project.row.slug} came too fast for a card each, so 1 " in ours
    assert f"in {other_project.row.slug} came too fast for a card each, so 1 " in theirs


def test_reminders_for_gathered_requests_are_one_reply(project, slack, channel):
    requests = file_some(project, 6)
    work(project)
    with writing(Actor.system(project.id)) as log:
        for row in Request.objects.filter(pk__in=[each["id"] for each in requests[2:]]):
            record_columns(log, "request.reminded", row, remind_at=None)
    work(project)

    (reply,) = slack.thread(slack.messages(channel)[-1])
    assert reply.words == "Some of these requests are still waiting."


def test_cards_that_an_outage_kept_back_do_not_arrive_as_a_flood(project, slack, channel):
    for _ in range(5):
        slack.fail("chat.postMessage", channel, "not_in_channel")
        file_some(project, 1)
        work(project)
        let_pass(project, seconds=61)

    project.admin.ok("POST", "/sends/failed/retry")
    work(project)
    assert len(slack.messages(channel)) == 3
    assert "3 are gathered here" in slack.messages(channel)[-1].words


def test_a_retry_after_holds_back_every_post_to_the_channel(project, slack, channel, monkeypatch):
    monkeypatch.setattr(slack, "retry_after", 600)
    slack.fail("chat.postMessage", channel, 429)
    file_some(project, 2, priority="urgent")

    for send in sends_of(project):
        outbox.run(send.id)

    assert slack.count("chat.postMessage", channel) == 1
    soon = timezone.now() + timedelta(seconds=300)
    assert [(send.due_at > soon, send.tries) for send in sends_of(project)] == [
        (True, 1),
        (True, 0),
    ]
