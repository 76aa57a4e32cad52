"""What the desk may hand to an extension, awkward cases included."""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from feedback.client.wire.entries import LogEntry
from feedback.client.wire.events import FeedbackEvent

AWKWARD_TEXT = '<b>&amp;</b> @here {0} %s \'; -- "é" 🙂 \\n\r\nBcc: kim@example.com'
START = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)


_ACTIONS: list[tuple[str, str, str, str, dict[str, Any]]] = [
    ("approve", "explicit", "positive", "whitelist", {"text": AWKWARD_TEXT}),
    ("approve", "explicit", "positive", "whitelist", {}),
    ("edit", "explicit", "negative", "blacklist", {"original": "Hi, you", "corrected": "Hi"}),
    ("reject", "explicit", "negative", "blacklist", {"reason": "Too long"}),
    ("reject", "explicit", "negative", "blacklist", {}),
    ("regenerate", "explicit", "negative", "observe", {}),
    ("expired", "implicit", "negative", "observe", {}),
    ("silent_accept", "implicit", "positive", "observe", {}),
    ("bookmark", "explicit", "neutral", "observe", {}),
]


def submissions() -> list[dict[str, Any]]:
    def one(source: str, category: str, target: str, **more: Any) -> dict[str, Any]:
        return {
            "source": source,
            "category": category,
            "target": {"type": target, "id": "x1"},
            **more,
        }

    failure = {"error": "timed out", "error_type": "TimeoutError", "operation": "refund"}
    awkward = {"text": AWKWARD_TEXT, "big": 2**70, "nul": "\0", "none": None, "list": [[], {}]}
    return [
        one("human", "correction", "message", payload={"original": "5", "corrected": "6"}),
        one("tool", "timeout", "tool_call", payload=failure, execution_context={"thread_id": "t"}),
        one("evaluator", "rating", "run"),
        one("mcp_server", "not yet known", "other", payload=awkward),
    ]


def event_of(submission: dict[str, Any]) -> FeedbackEvent:
    times = dict.fromkeys(("occurred_at", "created_at", "updated_at"), START)
    stored = {"feedback_id": uuid4(), "correlation_id": "t", "status": "received", **times}
    return FeedbackEvent.model_validate(stored | submission)


def entries(count: int) -> list[LogEntry]:
    """Every second entry has several topics, as a signal's entry does."""
    bodies = submissions()
    return [
        LogEntry(
            position=index + 1,
            type="feedback.received",
            actor="system",
            via="api",
            occurred_at=START + timedelta(seconds=index),
            about=uuid4(),
            topics=["feedback.received", *(["feedback.action.edit"] * (index % 2))],
            data=bodies[index % len(bodies)],
        )
        for index in range(count)
    ]


def signals() -> list[dict[str, Any]]:
    """A signal for each built-in action and for a custom one, from two producers."""
    return [
        {
            "feedback_id": str(uuid4()),
            "action": action,
            "artifact_type": "email",
            "artifact_id": f"draft-{index}",
            "artifact_version": "1",
            "producer": ("writer", "support.bot")[index % 2],
            "task_type": "reply",
            "payload": payload,
            "partition_key": f"draft-{index}",
            "occurred_at": (START + timedelta(hours=index)).isoformat().replace("+00:00", "Z"),
            "actor": None,
            "channel": None,
            "latency_ms": 1200 + index if index % 3 else None,
            "correction_of": None,
            "explicitness": explicitness,
            "polarity": polarity,
            "inference": inference,
            "edit_labels": ["reduce_length"] if action == "edit" else [],
        }
        for index, (action, explicitness, polarity, inference, payload) in enumerate(_ACTIONS * 2)
    ]
