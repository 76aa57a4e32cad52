"""The handler `slack`."""

import pytest

from feedback.conformance import ChannelSuite
from notifications.slack.handler import SlackNotes
from tests.notifications.slack.stand_in import BOT_TOKEN
from tests.notifications.working import work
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
        return SlackNotes()

    @pytest.fixture
    def received(self, slack, address):
        return lambda: [message.text for message in slack.messages(address["to"])]

    @pytest.fixture
    def broken_channel(self, slack, address):
        slack.fail("chat.postMessage", address["to"], "service_unavailable")
        return SlackNotes()
