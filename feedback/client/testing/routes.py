"""The routes that a `FakeDesk` answers: those that the client calls."""

import json
from typing import Any
from uuid import UUID

from feedback.client.connection import Call
from feedback.client.errors import NotFound
from feedback.client.testing.record import Record
from feedback.client.testing.threads import Threads
from feedback.client.wire.base import Page, Wire
from feedback.client.wire.events import FeedbackSubmission
from feedback.client.wire.requests import RequestDraft, RequestState, ReviewRequest
from feedback.client.wire.threads import ClaimRequest, Finish, LeaseRequest, Renewal, ThreadReport


class Routes:
    def __init__(self, record: Record) -> None:
        self._record, self._threads = record, Threads(record)

    def answer(self, call: Call[Any]) -> Any:
        """Both ways go through JSON text, so that nothing is shared with the caller."""
        body = json.loads(json.dumps(call.body))
        with self._record.changed:
            return json.loads(self._route(call, body).model_dump_json())

    def _route(self, call: Call[Any], body: Any) -> Wire:
        match call.method, *call.path.strip("/").split("/"):
            case "POST", "threads", "lease":
                return self._threads.lease(LeaseRequest.from_input(body))
            case "POST", "threads", "report":
                return self._threads.report(ThreadReport.from_input(body))
            case "POST", "deliveries", "claim":
                return self._claim(ClaimRequest.from_input(body))
            case "POST", "deliveries", delivery_id, "renew":
                return self._threads.renew(UUID(delivery_id), Renewal.from_input(body))
            case "POST", "deliveries", delivery_id, "finish":
                return self._threads.finish(UUID(delivery_id), Finish.from_input(body))
        return self._route_to_record(call, body)

    def _route_to_record(self, call: Call[Any], body: Any) -> Wire:
        record = self._record
        match call.method, *call.path.strip("/").split("/"):
            case "POST", "feedback":
                return record.submit(FeedbackSubmission.from_input(body))
            case "GET", "feedback", feedback_id if UUID(feedback_id) in record.events:
                return record.events[UUID(feedback_id)]
            case "POST", "requests":
                return record.file(RequestDraft.from_input(body)).request
            case "GET", "requests":
                filters = {k: v for k, v in (call.params or {}).items() if k != "limit"}
                newest_first = [filed.request for filed in record.search(**filters)][::-1]
                return Page[ReviewRequest](items=newest_first)
            case "GET", "requests", request_id:
                filed = record.find(UUID(request_id))
                record.changed.wait_for(lambda: not filed.is_pending, call.wait)
                return filed.request
            case "POST", "requests", request_id, "cancel":
                filed = record.find(UUID(request_id))
                if filed.request.state is not RequestState.CANCELLED:
                    record.cancel(filed, (body or {}).get("reason") or "cancelled")
                return filed.request
        raise NotFound(f"FakeDesk has nothing at {call.method} {call.path}.")

    def _claim(self, who: ClaimRequest) -> Wire:
        if who.wait:
            self._record.changed.wait(who.wait)
        return self._threads.claim(who)
