"""Getting provenance ready to store: checked, redacted and capped."""

from dataclasses import dataclass
from typing import Any

from feedback.client.errors import Invalid, Unavailable
from feedback.client.wire.provenance import (
    ExecutionHead,
    ProvenanceRecord,
    RecordHead,
    RecordKind,
)
from feedback.client.wire.requests import RequestDraft
from feedback.client.xai.trimming import Body, trimmed_messages, trimmed_records
from feedback.domain.actors import Actor
from feedback.log.redaction import redact
from feedback.provenance.models import Conversation
from feedback.records.actions import check_item_size
from feedback.records.models import Event

_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
_POLICY_FAILED = "The redaction policy changed the shape of provenance, so nothing was stored."


@dataclass(frozen=True)
class Checked:
    #: Its place in the batch.
    index: int
    kind: RecordKind
    head: RecordHead
    body: Body


def check_record(index: int, item: Any, *, actor: Actor) -> Checked:
    record = ProvenanceRecord.from_input(item)
    check_item_size(item)
    reader = ExecutionHead if record.kind is RecordKind.EXECUTION else RecordHead
    try:
        head = reader.from_input(record.body)
    except Invalid as error:
        raise error.under("body") from None
    actor.require_graph(head.context.graph_id)
    return Checked(index, record.kind, head, record.body)


def redacted(records: list[Checked]) -> list[Checked]:
    """One run's records, which the policy sees together."""
    try:
        bodies = trimmed_records([record.body for record in records], redact)
        return [Checked(r.index, r.kind, r.head, b) for r, b in zip(records, bodies, strict=True)]
    except _MISSHAPEN:
        raise Unavailable(_POLICY_FAILED) from None


def capture_conversation(event: Event, draft: RequestDraft) -> Conversation | None:
    if not draft.messages:
        return None
    said = [message.model_dump(exclude_defaults=True) for message in draft.messages]
    try:
        messages = trimmed_messages(said, redact, beside=draft.prompt)
    except _MISSHAPEN:
        raise Unavailable(_POLICY_FAILED) from None
    return Conversation(event=event, messages=messages)
