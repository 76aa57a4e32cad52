"""A request in each dialect and with each outcome, made through the API alone."""

import uuid

from tests.support import samples

BOOKING = {
    "type": "object",
    "required": ["room", "nights", "breakfast"],
    "properties": {
        "room": {"title": "Room", "enum": ["single", "double", "suite"], "default": "double"},
        "nights": {"title": "Nights", "type": "integer", "minimum": 1, "description": "From 3 May"},
        "breakfast": {"title": "Breakfast", "type": "boolean"},
        "wishes": {"title": "Wishes", "anyOf": [{"type": "string"}, {"type": "null"}]},
        "guests": {"title": "Guests", "type": "array", "items": {"type": "string"}},
    },
}
REFUND = {
    "order": "A-1",
    "amount": 80,
    "reason": "The parcel came late.\nThe customer was patient about it.",
    "notify": True,
    "customer": {"name": "Kim Osei", "tier": "gold"},
    "items": [{"sku": "LAMP-2", "count": 1}, {"sku": "BULB-9", "count": 4}],
    "api_key": "a-real-secret-1",
}
DIALECTS = {
    "approval": {
        "prompt": samples.approval(REFUND, description="Over the limit of **50**. See `policy`."),
        "priority": "high",
        "expires_in": 7200,
        "requested_by": "sam@example.com",
        "links": [{"url": "https://shop.example/orders/A-1", "label": "Order A-1"}],
        "metadata": {"channel": "email"},
    },
    "tool_call": {"prompt": samples.tool_call(), "response_schema": samples.tool_call_schema()},
    "tool_calls": {"prompt": samples.tool_calls(), "priority": "urgent"},
    "tool_calls_js": {"prompt": samples.tool_calls_js()},
    "agent_inbox": {"prompt": [samples.inbox_entry(allow_ignore=False)]},
    "choice": {"prompt": "Which carrier?", "options": ["Post", "Courier", {"pickup": "Leeds"}]},
    "form": {"prompt": {"guest": "Kim Osei", "hotel": "Bristol"}, "response_schema": BOOKING},
    "free": {"prompt": "Ship the release to everyone?", "priority": "low"},
}


def _ran(status):
    tool = {"name": "refund", "status": status, "detail": "The bank said so."}
    return {"state": "delivered", "run": "finished", "tools": [tool], "result": {"said": "Done"}}


#: How a resumer finishes a delivery, and what the inbox then calls it.
OUTCOMES = {
    "Finished": _ran("success"),
    "Tool failed": _ran("error"),
    "Tool did not run": _ran("not_run"),
    "Run failed": {"state": "delivered", "run": "error"},
    "Thread moved on": {"state": "stale", "cause": "New input arrived."},
    "Question changed": {"state": "changed"},
    "Delivery failed": {"state": "failed", "cause": "ConnectionError: the bank is away"},
    "Needs an operator": {"state": "needs_operator", "cause": "It was paused by version 1."},
    "Delivery held": {"state": "needs_operator", "cause": "`pay` changed.", "override": "code:2"},
}


def question(interrupt_id="first", **fields):
    asked = {"title": f"Refund A-1 ({interrupt_id})", "prompt": samples.approval()}
    return {"interrupt_id": interrupt_id, "fingerprint": f"v1:{interrupt_id}"} | asked | fields


class PausedThread:
    """Plays both an agent and its runner, on a graph of its own unless one is named."""

    def __init__(self, agent, *pauses, graph=None, protocol=1, **sighting):
        self.agent, self.protocol = agent, protocol
        self.graph = graph or f"refunds-{uuid.uuid4().hex[:6]}"
        self.name = f"ticket-{uuid.uuid4().hex[:6]}"
        self.requests = self.report(pauses=list(pauses) or [question()], **sighting)
        self.request = self.requests[0]

    def report(self, **sighting):
        thread = {"graph": self.graph, "thread_id": self.name}
        token = self.agent.ok("POST", "/threads/lease", thread | {"protocol": self.protocol})[
            "token"
        ]
        report = thread | {"token": token} | sighting
        return self.agent.ok("POST", "/threads/report", report)["requests"]

    def claim(self, **who):
        who = {"graph": self.graph, "resumer": "runner-1", "protocol": self.protocol} | who
        self.claimed = self.agent.ok("POST", "/deliveries/claim", who)["claim"]

    def finish(self, *still_asking, **outcome):
        token, delivery = self.claimed["lease"]["token"], self.claimed["delivery"]["id"]
        body = {"token": token, "thread": {"pauses": list(still_asking)}} | outcome
        self.agent.ok("POST", f"/deliveries/{delivery}/finish", body)

    def deliver(self, *still_asking, **outcome):
        self.claim()
        self.finish(*still_asking, **outcome)
