from datetime import UTC, datetime

from tests.agents.common import effects_in
from tests.support.processes import PYTHON
from tests.support.team import UP_TO_50
from tests.support.waits import eventually

REFUNDS = "refunds=tests.agents.refunds:agent"
TWO_ORDERS = """
from tests.agents.refunds import agent, on_thread
for order, amount in (("small", 20), ("late", 80)):
    agent.invoke({"order": order, "amount": amount}, on_thread(order))
"""


def test_a_rules_approval_and_a_deadline_missed_in_an_outage_both_reach_the_graph(new_desk):
    desk = new_desk().serve()
    desk.admin.ok("PUT", "/queues/default", {"expires_in": 2, "expiry_message": "Ask on Monday."})
    desk.admin.ok("PUT", "/auto-rules/small", {"decision": "approve", "conditions": [UP_TO_50]})
    desk.spawn(PYTHON, "-c", TWO_ORDERS)
    (late,) = eventually(lambda: desk.agent.requests(thread_id="late"))
    desk.server.kill()
    eventually(lambda: datetime.now(UTC) > datetime.fromisoformat(late["expires_at"]))

    desk.serve(REFUNDS)

    small, late = desk.agent.requests()
    assert [desk.agent.delivery(each)["result"] for each in (small, late)] == [
        "Paid 20",
        "Declined",
    ]
    assert sorted(effects_in(desk.folder), key=lambda effect: effect["order"]) == [
        {"order": "late", "declined": "Ask on Monday."},
        {"order": "small", "paid": 20},
    ]
    desk.assert_log_verifies()
