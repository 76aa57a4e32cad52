"""Getting provenance ready to store: checked, redacted and capped."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedback.client.errors import DeskError, Invalid, Unavailable
from feedback.client.wire.provenance import (
    ExecutionHead,
    Message,
    ProvenanceRecord,
    RecordHead,
    RecordKind,
)
from feedback.client.wire.requests import RequestDraft
from feedback.client.xai.redaction import Body, trimmed_messages, trimmed_records
from feedback.domain.actors import Actor
from feedback.extensions.redaction import redact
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


def capture_records(
    items: Sequence[Any], *, actor: Actor
) -> tuple[list[Checked], dict[int, DeskError]]:
    """The records that can be stored, and by their index why the others cannot."""
    ready: list[Checked] = []
    refused: dict[int, DeskError] = {}
    by_run: defaultdict[str, list[Checked]] = defaultdict(list)
    for index, item in enumerate(items):
        try:
            record = _checked(index, item, actor=actor)
            by_run[record.head.context.run_id].append(record)
        except DeskError as error:
            refused[index] = error
    for records in by_run.values():
        try:
            ready += _redacted(records)
        except Unavailable as error:
            # Were the call to fail, a run that trips the policy would block its sender's spool.
            refused |= {record.index: error for record in records}
    return ready, refused


def _checked(index: int, item: Any, *, actor: Actor) -> Checked:
    record = ProvenanceRecord.from_input(item)
    check_item_size(item)
    reader = ExecutionHead if record.kind is RecordKind.EXECUTION else RecordHead
    try:
        head = reader.from_input(record.body)
    except Invalid as error:
        raise error.under("body") from None
    actor.require_graph(head.context.graph_id)
    return Checked(index, record.kind, head, record.body)


def _redacted(records: list[Checked]) -> list[Checked]:
    """One run's records, which the policy sees together."""
    try:
        bodies = trimmed_records([record.body for record in records], redact)
        return [Checked(r.index, r.kind, r.head, b) for r, b in zip(records, bodies, strict=True)]
    except _MISSHAPEN:
        raise Unavailable(_POLICY_FAILED) from None


def capture_conversation(event: Event, draft: RequestDraft) -> Conversation | None:
    if not draft.messages:
        return None
    return Conversation(event=event, messages=capture_messages(draft.messages, beside=draft.prompt))


def capture_messages(messages: Sequence[Message], *, beside: Any) -> list[Body]:
    said = [message.model_dump(exclude_defaults=True) for message in messages]
    try:
        return trimmed_messages(said, redact, beside=beside)
    except _MISSHAPEN:
        raise Unavailable(_POLICY_FAILED) from None
