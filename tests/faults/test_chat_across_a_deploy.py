"""A chat is paused, written to again, redeployed, edited and resumed, each by its own process."""

import pytest

from tests.agents.common import effects_in
from tests.support.databases import postgres_database

pytestmark = pytest.mark.services

GRAPH = "support=tests.agents.support_chat:open_agent"


def test_the_edit_is_paid_under_the_first_runs_context_and_the_message_is_answered(new_desk):
    with postgres_database() as url:
        desk = new_desk(AGENT_DATABASE_URL=url)

        def chat(*texts):
            return desk.run("-m", "tests.agents.support_chat", *texts).stdout.splitlines()

        desk.serve(GRAPH)
        assert chat("Refund 500", "Any news?") == ["waiting", "waiting"]
        (request,) = desk.agent.pending("kim")
        assert request["warnings"] == []
        desk.server.stop()
        desk.serve(GRAPH, ASK_ABOVE=100)

        delivery = desk.agent.delivery(desk.reviewer.decide(request, "edit", value={"amount": 50}))

        assert (delivery["state"], delivery["tools"][0]["status"]) == ("delivered", "success")
        assert effects_in(desk.folder) == [
            {"paid": "49.50 in EU", "tenant": "acme", "dry_run": True}
        ]
        assert chat()[-2:] == ["Any news?", "Re: Any news?"]
        desk.server.stop()
    desk.assert_log_verifies()
