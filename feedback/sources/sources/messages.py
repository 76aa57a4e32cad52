"""From a verified body to the signal that it stands for."""

import json
from collections.abc import Mapping
from typing import Any

from feedback.client.documents import why_not_json
from feedback.client.errors import Invalid, Malformed
from feedback.client.wire import limits
from feedback.client.wire.signals import SignalSubmission
from feedback.sources.sources.wire import Envelope


def read_signal(body: bytes, defaults: Mapping[str, Any], idempotency_key: str) -> SignalSubmission:
    fields = _unwrapped(_parsed(body))
    if "idempotency_key" in fields:
        raise Invalid.field("idempotency_key", "is not taken here: `webhook-id` does its job")
    missing = {name: value for name, value in defaults.items() if fields.get(name) is None}
    return SignalSubmission.from_input(fields | missing | {"idempotency_key": idempotency_key})


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except RecursionError:
        raise Invalid.field("body", f"is nested deeper than {limits.MAX_NESTING} levels") from None
    except ValueError as error:
        raise Malformed(f"body: {why_not_json(error)}") from None
    if not isinstance(document, dict):
        raise Invalid.field("body", "must be an object")
    return document


def _unwrapped(document: dict[str, Any]) -> dict[str, Any]:
    if "data" not in document:
        return document
    envelope = Envelope.from_input(document)
    if envelope.data.get("occurred_at") is None:
        return envelope.data | {"occurred_at": envelope.timestamp}
    return envelope.data
