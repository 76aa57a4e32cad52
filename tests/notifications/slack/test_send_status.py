"""What Channels says of a card is what happened to it."""

import pytest

from notifications.slack.models import Pace
from tests.notifications import sends
from tests.routing.support import route, submit


@pytest.mark.parametrize(("is_answered", "state"), [(False, "sent"), (True, "skipped")])
def test_a_card_is_sent_only_if_it_went(project, slack, channel, is_answered, state):
    slack.fail("chat.postMessage", channel, "not_in_channel")
    request = project.agent.file()
    sends.work(project)
    if is_answered:
        project.reviewer.decide(request)
    Pace.objects.all().delete()
    assert project.admin.ok("POST", "/sends/failed/retry") == {"retried": 1}
    sends.work(project)

    assert sends.channel(project.admin, "slack")["last_failure"]["state"] == state
    assert len(slack.messages(channel)) == (0 if is_answered else 1)


def test_a_routed_post_that_fails_counts_as_slacks_own(project, slack, channel):
    slack.fail("chat.postMessage", channel, "not_in_channel")
    route(project, "slack")
    submit(project)
    sends.work(project)
    assert sends.channel(project.admin, "slack")["failing"] == 1
