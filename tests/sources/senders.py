"""A source as its sender sees it, and a button as a browser does."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from standardwebhooks import Webhook

from tests.support.project import api_with

ARTIFACT = {
    "artifact_type": "reply",
    "artifact_id": "ticket-4812",
    "artifact_version": 1,
    "producer": "support",
    "task_type": "answer",
}
SIGNAL = ARTIFACT | {"action": "approve"}


def signed(secret, body, message_id=None, *, age=0):
    message_id, at = message_id or f"msg_{uuid4().hex}", datetime.now(UTC) - timedelta(seconds=age)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, at, body),
    }


class Sender:
    def __init__(self, admin, name="helpdesk", **draft):
        added = admin.ok("PUT", f"/sources/{name}", draft)
        self.id, self.secret = added["id"], added["secret"] or draft["secret"]

    def post(self, body, headers):
        return api_with(None).post(f"/incoming/{self.id}", content=body, headers=headers)

    def send(self, message=SIGNAL, message_id=None, *, secret=None, **options):
        body = message if isinstance(message, bytes) else json.dumps(message).encode()
        return self.post(body, signed(secret or self.secret, body, message_id, **options))


def mint(api, **fields):
    return api.ok("POST", "/button-tokens", ARTIFACT | fields)["token"]


def vote(token, thumb, **fields):
    return api_with(token).post("/votes", json={"vote": thumb, **fields})


def signals(api, **filters):
    return api.ok("GET", "/signals", params={"order": "oldest", **filters})["items"]
