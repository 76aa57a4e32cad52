"""As a user's unit test would run a flow."""

import flows

from feedback.client.testing import FakeDesk

with FakeDesk() as desk:
    flows.Twice().kickoff()
    desk.approve()
    print("Result:", desk.approve().delivery.result)
