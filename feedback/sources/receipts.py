"""Spent idempotency keys, by which a repeat of an erased signal is kept from coming back.

Their table is called `Receipt`. It has nothing to do with the signed receipts of approved calls.
"""

import json
from collections.abc import Iterable, Sequence
from uuid import UUID, uuid5

from feedback.client.errors import Conflict
from feedback.domain.actors import SOURCE, Via
from feedback.learning.entries import CAPTURED
from feedback.learning.models import Signal
from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.records.models import Event
from feedback.sources.models import Receipt, Source


class ErasedMeanwhile(Conflict):
    """An erasure came between a caller's look at the spent keys and its write."""


def signals_under(project_id: UUID, keys: Iterable[str]) -> list[Signal]:
    """The signals that were recorded with these idempotency keys, oldest first."""
    receipts = Receipt.objects.filter(pk__in=[uuid5(project_id, key) for key in keys])
    return list(Signal.objects.filter(pk__in=receipts.values("signal_id")).order_by("position"))


def issue_receipts(log: Log, entries: Sequence[Entry]) -> None:
    """This runs in the signal's own transaction, and so under the lock that an erasure takes."""
    for entry in entries:
        if entry.type == CAPTURED and entry.via == Via.WEBHOOK:
            _issue(entry)
            source_id = entry.actor.removeprefix(f"{SOURCE}:")
            Source.objects.filter(pk=source_id).update(recorded_at=log.now)
        elif entry.type == CAPTURED and entry.via == Via.BUTTON:
            _issue(entry)
            earlier = json.loads(entry.facts)["correction_of"]
            if earlier and Signal.objects.filter(pk=earlier, is_erased=True).exists():
                raise ErasedMeanwhile("The vote that this would change has been erased.")


def _issue(entry: Entry) -> None:
    key = Event.objects.values_list("idempotency_key", flat=True).get(pk=entry.about)
    receipt_id = uuid5(entry.project_id, str(key))
    if Receipt.objects.filter(pk=receipt_id).exists():
        raise ErasedMeanwhile("This was recorded before, and has been erased.")
    Receipt.objects.create(id=receipt_id, signal_id=entry.about)
