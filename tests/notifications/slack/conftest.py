import pytest

from tests.notifications.slack.people import Browser
from tests.notifications.slack.stand_in import StandIn
from tests.notifications.slack.team import REFUNDS, Team, linked
from tests.support.desk import Desk

#: Meant for a user's own Slack app, and not to be acted on.
_OTHERS_VARIABLES = {
    "SLACK_CLIENT_ID": "1.2",
    "SLACK_CLIENT_SECRET": "s",
    "SLACK_BOT_TOKEN": "xoxb-2",
}


@pytest.fixture(scope="session")
def stand_in():
    with StandIn() as made:
        yield made


@pytest.fixture
def slack(stand_in):
    yield stand_in
    stand_in.stop_hanging()
    violations, stand_in.violations = stand_in.violations, []
    assert violations == []


@pytest.fixture(scope="session")
def usual_channel(stand_in):
    return stand_in.new_channel()


@pytest.fixture(scope="session")
def desk(template, tmp_path_factory, stand_in, usual_channel):
    """Shared by the tests that do not stop it. Each keeps to a channel of its own."""
    variables = stand_in.settings(CHANNEL=usual_channel) | _OTHERS_VARIABLES
    with Desk(template, tmp_path_factory.mktemp("slack"), **variables) as made:
        yield linked(made).serve(REFUNDS)
        assert "Traceback" not in made.server.output
        made.assert_log_verifies()


@pytest.fixture
def team(slack, desk):
    return Team(slack, desk)


@pytest.fixture(scope="session")
def admins_browser(desk):
    browser = Browser(desk, "admin")
    yield browser
    browser.close()
