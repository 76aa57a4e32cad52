"""The signals that an exported event carries. A review's outcome comes back only as a signal."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from pydantic import Field

from feedback.client.errors import Invalid
from feedback.client.wire.signals import (
    KnownExplicitness,
    KnownInference,
    KnownPolarity,
    SignalFields,
)
from feedback.domain.signals import BUILT_IN_ACTIONS, SignalAction, may_infer
from feedback.extensions.redaction import redact
from feedback.learning.actions.capturing import check_time
from feedback.learning.drafts import Draft, draft
from feedback.learning.policy import Vocabulary
from feedback.records.actions import check_item_size
from feedback.records.models import Event
from feedback.transfer.importing.identity import id_here

_MOST_ON_AN_EVENT = 1000
_AS_EXPORTED = {
    *("action", "artifact_type", "artifact_id", "artifact_version", "producer", "task_type"),
    *("occurred_at", "channel", "latency_ms", "correlates_with", "is_automatic"),
}


class _Exported(SignalFields):
    """Its labels are made afresh. Its request and its rule belong to the desk that it came from."""

    id: UUID
    explicitness: KnownExplicitness
    polarity: KnownPolarity
    inference: KnownInference
    is_automatic: bool = Field(default=False, strict=True)
    retracted_by: UUID | None = None


def carried(signals: Any, event: Event, vocabulary: Vocabulary) -> list[Draft]:
    if not isinstance(signals, list) or not all(isinstance(each, dict) for each in signals):
        raise Invalid.field("signals", "must be an array of objects")
    if len(signals) > _MOST_ON_AN_EVENT:
        raise Invalid.field("signals", f"must be at most {_MOST_ON_AN_EVENT}")
    found = []
    for index, each in enumerate(signals):
        try:
            ours = {name: each[name] for name in each.keys() & _Exported.model_fields}
            found.append(_carried(_Exported.from_input(ours), event, vocabulary))
        except Invalid as error:
            raise error.under(f"signals.{index}") from None
    return found


def _carried(given: _Exported, event: Event, vocabulary: Vocabulary) -> Draft:
    check_item_size(given.payload)
    vocabulary.check_artifact_type(given.artifact_type)
    if given.occurred_at is not None:
        check_time(given.occurred_at)
    project_id = event.project_id
    columns = given.model_dump(include=_AS_EXPORTED) | {
        "id": id_here(given.id, project_id),
        "event": event,
        "payload": redact(given.payload),
        "partition_key": given.partition_key or given.artifact_id,
        "reacted_by": given.actor,
        "correction_of": given.correction_of and id_here(given.correction_of, project_id),
    }
    made = draft(project_id, _meaning(given, vocabulary), vocabulary.settings, **columns)
    retracted_by = given.retracted_by and id_here(given.retracted_by, project_id)
    return replace(made, retracted_by=retracted_by)


def _meaning(given: _Exported, vocabulary: Vocabulary) -> SignalAction:
    """An action that this project lacks means what it meant where it was captured."""
    ours = BUILT_IN_ACTIONS.get(given.action) or vocabulary.actions.get(given.action)
    explicitness, polarity = (ours or given).explicitness, (ours or given).polarity
    if not may_infer(polarity, given.inference):
        raise Invalid.field("inference", f"cannot be {given.inference} for a {polarity} action")
    return SignalAction(explicitness=explicitness, polarity=polarity, inference=given.inference)
