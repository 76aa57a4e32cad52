import pytest

from tests.notifications.slack.people import Browser
from tests.notifications.slack.stand_in import BOT_TOKEN, SIGNING_SECRET, StandIn
from tests.notifications.slack.team import REFUNDS, Team, linked
from tests.support.desk import Desk

#: Meant for a user's own Slack app, and not to be acted on.
_OTHERS_VARIABLES = {
    "SLACK_CLIENT_ID": "1.2",
    "SLACK_CLIENT_SECRET": "s",
    "SLACK_BOT_TOKEN": "xoxb-2",
}


def pytest_itemcollected(item):
    """One worker takes the whole folder, so that the shared desk starts once."""
    item.add_marker(pytest.mark.xdist_group("slack"))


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


@pytest.fixture(autouse=True)
def _never_the_real_slack(settings, monkeypatch, slack):
    settings.SLACK_API_URL = slack.url
    for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def channel(settings, slack, project):
    """Connects this process to the stand-in, and gives the project a channel."""
    settings.SLACK_BOT_TOKEN, settings.SLACK_SIGNING_SECRET = BOT_TOKEN, SIGNING_SECRET
    made = slack.new_channel()
    settings.SLACK_CHANNELS = [slack.new_channel(), f"{project.row.slug}/{made}"]
    return made
