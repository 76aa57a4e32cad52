"""The handler `slack`."""

import pytest

from feedback.conformance import ChannelSuite
from feedback.routing.queries import handlings_of
from feedback.work.models import Job
from notifications.chat import summaries
from notifications.chat.channel import ChatNotifier
from notifications.slack.chat import SLACK
from notifications.slack.models import Pace, RoutedEvent, Summary
from notifications.wire import state_of
from tests.notifications.sends import work
from tests.notifications.slack.stand_in import BOT_TOKEN
from tests.routing.support import route, submit
from tests.support.problems import faulty_fields


def test_a_route_posts_feedback_as_text_that_pings_nobody(project, slack, channel):
    named = slack.new_channel()
    route(project, "slack", f"slack:{named}")
    feedback_id = submit(project, source="<!channel>", payload={"error": "@here " + "&" * 9000})
    work(project)
    for place in (channel, named):
        (message,) = slack.messages(place)
        assert (message.pings, f"/feedback/{feedback_id}/" in message.text) == ([], True)


def test_a_flood_of_feedback_is_gathered_and_costs_no_request_its_card(
    project, slack, channel, settings
):
    settings.SLACK_CARDS_PER_MINUTE = 2
    route(project, "slack", categories=["rating"])
    slack.fail("chat.postMessage", channel, "service_unavailable")
    for _ in range(5):
        submit(project, category="rating")
    urgent = submit(project, category="rating", metadata={"priority": "urgent"})
    request = project.agent.file()
    for _ in range(3):
        Pace.objects.all().delete()
        work(project, even_early=True)

    said = [message.text for message in slack.messages(channel)]
    assert (len(said), sum("New feedback" in text for text in said)) == (5, 3)
    assert all(part in str(said) for part in (urgent, request["id"], "Gathered here: 3."))
    gathered = RoutedEvent.objects.filter(project=project.id, is_gathered=True).first()
    assert summaries.gathers_event(SLACK, project.id, channel, gathered.id)
    assert Summary.objects.get(project=project.id).events == 3
    job = Job.objects.get(pk=gathered.id)
    assert state_of(job) == "skipped"
    assert handlings_of(job.about)[0].detail.startswith("Counted in a summary")


def test_a_route_cannot_name_another_projects_channel(project, channel, settings):
    for place in (settings.SLACK_CHANNELS[0], "two words"):
        refusal = project.admin.put("/routes/all", json={"handlers": [f"slack:{place}"]})
        assert faulty_fields(refusal) == ["handlers.0"]


class TestConformance(ChannelSuite):
    @pytest.fixture
    def address(self, project, slack, settings):
        settings.SLACK_BOT_TOKEN = BOT_TOKEN
        return {"project": project.row.slug, "to": slack.new_channel()}

    @pytest.fixture
    def channel(self):
        return ChatNotifier(SLACK)

    @pytest.fixture
    def received(self, slack, address):
        return lambda: [message.text for message in slack.messages(address["to"])]

    @pytest.fixture
    def broken_channel(self, slack, address):
        slack.fail("chat.postMessage", address["to"], "service_unavailable")
        return ChatNotifier(SLACK)
