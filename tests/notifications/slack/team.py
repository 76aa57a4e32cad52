"""A desk that is connected to the stand-in, and a queue with a channel of its own."""

import json

from tests.notifications.slack.people import Person
from tests.support.samples import approval
from tests.support.waits import eventually

REFUNDS = "refunds=tests.agents.refunds:agent"


def linked(desk):
    result = desk.run("-m", "tests.notifications.slack.seed")
    assert result.returncode == 0, result.stderr
    return desk


class Team:
    def __init__(self, slack, desk, **traits):
        self.slack, self.desk = slack, desk
        self.channel = slack.new_channel(**traits)
        self.queue = self.channel.lower()
        self.reviewer, self.second = self.person("reviewer"), self.person("second")
        self.set_policy()

    def person(self, name_or_id):
        return Person(self.slack, self.desk, name_or_id)

    def set_policy(self, **policy):
        self.desk.admin.ok(
            "PUT", f"/queues/{self.queue}", {"slack_channel": self.channel, **policy}
        )

    def file(self, prompt=None, **fields):
        return self.desk.agent.file(prompt or approval(), queue=self.queue, **fields)

    def card(self, request, saying=""):
        return self.slack.card(self.channel, request, saying)

    def ask(self, prompt=None, **fields):
        request = self.file(prompt, **fields)
        return request, self.card(request)

    def fetch(self, request):
        return self.desk.admin.fetch(request)

    def voters(self, request):
        return [vote["actor_name"].partition("@")[0] for vote in self.fetch(request)["decisions"]]

    def failing_sends(self):
        return self.desk.admin.ok("GET", "/sends/failed", params={"limit": 1000})["items"]

    def failure(self, words):
        """Waits until the admin is shown a failure in this channel."""

        def found():
            ours = (send for send in self.failing_sends() if self.channel in json.dumps(send))
            return next((send for send in ours if words in send["last_error"]), None)

        return eventually(found, what=f"a failure that says {words!r}")

    def retry(self, send):
        self.desk.admin.ok("POST", f"/sends/{send['id']}/retry")
