"""Records as a client in any language would send them, and graphs that record for real."""

import itertools
import re
import uuid
from datetime import UTC, datetime, timedelta
from html import unescape

from langgraph_xai import DecisionFactor

from feedback.client.spool import sender

_ticks = itertools.count()


class SampleRun:
    def __init__(self, thread_id="t", graph_id="g", continues=None):
        self.id, self.continues = str(uuid.uuid4()), continues
        self.context = {"run_id": self.id, "thread_id": thread_id, "graph_id": graph_id}
        self._started = self.record("execution")["body"]

    def record(self, kind, **fields):
        at = (datetime.now(UTC) + timedelta(microseconds=next(_ticks))).isoformat()
        head = {"id": str(uuid.uuid4()), "timestamp": at, "context": self.context}
        return {"kind": kind, "body": head | fields}

    def execution(self, status="completed"):
        at, earlier = self._started["timestamp"], self.continues and self.continues.id
        body = self._started | {"status": status, "started_at": at, "continuation_of": earlier}
        return {"kind": "execution", "body": body}

    def store(self, api, *records):
        assert send(api, self.execution(), *records) == []
        return self

    def read(self, api):
        return api.get(f"/provenance/runs/{self.id}")

    def file(self, api, **fields):
        context = {"thread_id": self.context["thread_id"], "graph_id": self.context["graph_id"]}
        return api.file(provenance={"run_id": self.id}, execution_context=context, **fields)


def send(api, *records):
    """What was refused."""
    return api.ok("POST", "/provenance", {"records": list(records)})["refused"]


def decides(runtime, action, *, found="The order is recent", **factors):
    """A node that records one decision on one piece of evidence."""

    async def record():
        evidence = await runtime.record_evidence("tool_result", summary=found)
        weighed = [
            DecisionFactor(name=name, value=value, weight=0.5, evidence_ids=[evidence.id])
            for name, value in factors.items()
        ]
        await runtime.record_decision(action, factors=weighed, evidence_ids=[evidence.id])

    return lambda state: runtime.run_sync(record()) or {}


def arrived(desk, run_id):
    assert sender.flush([desk.threads], timeout=30)
    return desk.project.agent.ok("GET", f"/provenance/runs/{run_id}")


def bodies(run, kind):
    return [record["body"] for record in run["records"] if record["kind"] == kind]


def why_html(visitor, request):
    page = visitor.open(request if isinstance(request, dict) else {"id": request.id})
    assert page.status == 200
    return re.search(
        r'<div id="why" data-live>(.*?)<details[^>]*><summary>Raw', page.html, re.DOTALL
    )[1]


def why(visitor, request):
    """What the request page's Why says."""
    return " ".join(unescape(re.sub("<.*?>", " ", why_html(visitor, request))).split())
