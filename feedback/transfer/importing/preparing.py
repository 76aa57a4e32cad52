"""Validating and redacting a row, as for any other caller, before the project's lock is taken."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any
from uuid import UUID

from django.utils import timezone

from feedback.client.errors import Invalid
from feedback.client.wire.events import FeedbackStatus, FeedbackSubmission, Move
from feedback.domain import lifecycle
from feedback.domain.actors import Actor
from feedback.extensions.redaction import redact
from feedback.learning import drafts
from feedback.learning.policy import Vocabulary
from feedback.records import extensions
from feedback.records.actions import check_item_size
from feedback.records.capture import Captured, body_digest, capture
from feedback.transfer.importing.identity import Identity, id_here
from feedback.transfer.importing.origins import IMPORTED, Draft
from feedback.transfer.importing.sheets import DESK
from feedback.transfer.importing.signals import carried
from feedback.transfer.importing.survey import Found
from feedback.transfer.reading.rows import Place

CHANGED = "has the id of an event that is stored with other values. The stored one is kept"
CHANGED_IN_A_SHEET = (
    f"{CHANGED}. If this is another sheet with the same ids, import it with no row id "
    "(--id-column=)"
)
_NOBODY_WAITS = "It was an open request where it was exported. An import asks nobody."


@dataclass(frozen=True)
class Prepared:
    place: Place
    captured: Captured
    #: The statuses that it goes through, and what goes with the last.
    way: tuple[FeedbackStatus, ...]
    details: dict[str, Any]
    signals: list[drafts.Draft]
    #: Ids that it has had, or would be given here. If the project has one, it has this row.
    twins: set[UUID]
    #: The keys and digests that it may be stored with, if an earlier import read it differently.
    former: list[tuple[str, str]]
    #: Why it is bad, unless that is so.
    fault: str | None
    #: Why it is bad if its key is stored with other values.
    if_changed: str

    @property
    def weight(self) -> int:
        """Its cost under the lock. New events go in one statement, but each move takes its own."""
        return 1 + 3 * len(self.way) + 8 * len(self.signals)

    def preview(self) -> dict[str, Any]:
        """What is stored of it, short of the ids and digests that the desk makes up."""
        event, content = self.captured.event, json.loads(self.captured.content.body)
        made_up = {"body_digest", "idempotency_key"}
        made_up |= {"correlation_id"} if event.correlation_id == str(event.id) else set()
        shown = {name: value for name, value in content.items() if name not in made_up}
        return shown | ({"status": self.way[-1].value, **self.details} if self.way else {})


def prepare(found: Found, identity: Identity, vocabulary: Vocabulary, *, actor: Actor) -> Prepared:
    draft, exported_as = found.draft, _exported_ids(found)
    submission = FeedbackSubmission.from_input(draft.body | {"idempotency_key": identity.key})
    if exported_as:
        # The desk has added to it since it was measured as an item.
        check_item_size(submission.payload)
        check_item_size(draft.body | {"payload": None})
    else:
        check_item_size(draft.body)
    way, details = _way(draft)
    captured = capture(submission, actor=actor)
    ids_here = [id_here(each, actor.project_id) for each in exported_as]
    if ids_here and submission.correlation_id is not None:
        captured.event.id = ids_here[0]
    _ask_the_policy(captured, way, actor)
    signals = carried(draft.signals, captured.event, vocabulary) if draft.signals else []
    twins, former = {*exported_as, *ids_here}, [*map(_former, identity.former_bodies)]
    fault, if_changed = draft.fault, CHANGED_IN_A_SHEET if draft.row_id else CHANGED
    if identity.has_former_id:
        fault = fault or if_changed
        former.append((identity.key, body_digest(submission)))  # That may be another sheet's row.
    if identity.clashes_with:
        fault = f"has the id of {found.place.unit} {identity.clashes_with}, but other values"
    return Prepared(found.place, captured, way, details, signals, twins, former, fault, if_changed)


def _former(body: dict[str, Any]) -> tuple[str, str]:
    return body["idempotency_key"], body_digest(FeedbackSubmission.from_input(body))


def _way(draft: Draft) -> tuple[tuple[FeedbackStatus, ...], dict[str, Any]]:
    if draft.status is None:
        return (), {}
    if not isinstance(draft.status, str) or draft.status not in lifecycle.MOVES:
        raise Invalid.field("status", f"must be one of {', '.join(FeedbackStatus)}")
    status, move = FeedbackStatus(draft.status), Move.from_input({"resolution": draft.resolution})
    check_item_size(draft.resolution)
    if draft.is_request and lifecycle.is_open(status):
        status, move.reason = FeedbackStatus.CANCELLED, _NOBODY_WAITS
    if status == FeedbackStatus.RECEIVED:
        return (), {}
    return lifecycle.way_to(status)[1:], redact(move.model_dump(exclude_none=True))


def _ask_the_policy(captured: Captured, way: tuple[FeedbackStatus, ...], actor: Actor) -> None:
    """Under the lock, its refusal of one row would undo the others."""
    event = captured.event
    for current, wanted in pairwise((FeedbackStatus.RECEIVED, *way)):
        event.created_at = event.updated_at = timezone.now()
        extensions.permit_move(event, current, wanted, actor)


def _exported_ids(found: Found) -> list[UUID]:
    """On the desk that exported it, and on the one where it was first recorded."""
    if found.origin != DESK.name or found.draft.own_id is None:
        return []
    first, ids = found.draft.body["metadata"][IMPORTED], []
    with suppress(ValueError, LookupError, TypeError):
        ids.append(UUID(str(found.draft.own_id)))
        ids.append(UUID(str(first["id"])))
    return ids
