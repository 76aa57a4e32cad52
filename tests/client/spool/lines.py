"""The desk of this process, behind a network on which a test can put faults."""

import json
import uuid

import httpx
from django.db import connection

from feedback.client import SyncFeedbackManager
from feedback.client.connection import Address, Connection
from feedback.client.errors import Unavailable
from feedback.client.spool.folders import EVENTS
from feedback.client.spool.sender import sender_for
from tests.support.api import Api
from tests.support.project import api_with
from tests.support.samples import event


class Line(Connection):
    """Each has a sender of its own, as another process would. `fault` may answer a request."""

    def __init__(self, secret, *, url="http://testserver", fault=None):
        super().__init__(Address(url, secret))
        self.api, self.fault, self.calls = api_with(secret), fault, []
        self._http = Api(url, secret, transport=httpx.MockTransport(self._answer))
        self.manager = SyncFeedbackManager._on(self)

    @property
    def sender(self):
        return sender_for(self.manager._threads)

    def capture(self, *names, **fields):
        """As one batch."""
        events = [named(name, **fields) for name in names]
        self.sender.add(EVENTS, lambda: events)
        return self.sender.flush(timeout=30)

    def bodies_sent_to(self, path):
        return [body for called, body in self.calls if called == path]

    def _answer(self, request):
        path = request.url.path.removeprefix("/api/v1")
        self.calls.append((path, json.loads(request.content or "null")))
        if self.fault and (response := self.fault(request)):
            return response
        try:
            return self.api.request(request.method, path, content=request.content)
        finally:
            connection.close()  # Calls come from threads that end without a word.


def named(name, **fields):
    return event(payload={"name": name}, idempotency_key=uuid.uuid4().hex) | fields


def down(request):
    raise httpx.ConnectError("Connection refused")


def refusal(kind=Unavailable):
    return httpx.Response(kind.status, json=kind("Not now.").as_problem())


def stored(project):
    found = project.admin.ok("GET", "/feedback", params={"limit": 1000})["items"]
    return sorted(each["payload"]["name"] for each in found if "name" in each["payload"])


def files(spool_dir, pattern="*"):
    return sorted(spool_dir.glob(f"*/*/{pattern}"))
