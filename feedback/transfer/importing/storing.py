"""Telling the new rows of a chunk from those that the project has, and storing them."""

from collections.abc import Sequence
from uuid import UUID

from feedback.extensions.redaction import redact
from feedback.learning.actions.recording import record
from feedback.learning.actions.removing import retract
from feedback.learning.drafts import Draft
from feedback.learning.models import Generation, Signal
from feedback.log.writing import Log
from feedback.records import tombstones
from feedback.records.actions import advance, receive_all
from feedback.records.models import Event
from feedback.transfer.importing.erasing import erased_among
from feedback.transfer.importing.outcomes import Outcome, Skipped
from feedback.transfer.importing.preparing import Prepared
from feedback.transfer.reading.rows import BadRow


def sift(chunk: Sequence[Outcome], project_id: UUID) -> list[Outcome]:
    sieve = _Sieve([row for row in chunk if isinstance(row, Prepared)], project_id)
    return [sieve.sift(row) if isinstance(row, Prepared) else row for row in chunk]


class _Sieve:
    """What the project holds of some rows' keys and ids."""

    def __init__(self, rows: Sequence[Prepared], project_id: UUID) -> None:
        keys = [row.captured.event.idempotency_key for row in rows]
        keys += [key for row in rows for key, _ in row.former]
        keyed = Event.objects.filter(project=project_id, idempotency_key__in=keys)
        self._digests = dict(keyed.values_list("idempotency_key", "body_digest"))
        self._erased = erased_among(keys, project_id)
        self._covered = tombstones.erased_among([row.captured.event for row in rows], project_id)
        # By primary key alone: given the project too, SQLite may scan all of its events.
        named = Event.objects.filter(pk__in=[twin for row in rows for twin in row.twins])
        self._events = {pk for pk, of in named.values_list("pk", "project") if of == project_id}
        signals = Signal.objects.filter(pk__in=[pk for row in rows for pk in _signal_ids(row)])
        self._signals = set(signals.values_list("pk", flat=True))

    def sift(self, row: Prepared) -> Outcome:
        event, signals = row.captured.event, _signal_ids(row)
        if not self._erased.isdisjoint({event.idempotency_key, *dict(row.former)}):
            return Skipped.ERASED
        if any(self._digests.get(key) == digest for key, digest in row.former):
            return Skipped.KNOWN
        if row.fault:
            return BadRow(row.place, redact(row.fault))
        if not self._events.isdisjoint(row.twins):
            return Skipped.KNOWN
        if event.idempotency_key in self._digests:
            is_same = self._digests[event.idempotency_key] == event.body_digest
            return Skipped.KNOWN if is_same else BadRow(row.place, row.if_changed)
        if event.id in self._covered:
            return Skipped.ERASED
        if len(set(signals) - self._signals) < len(signals):
            return BadRow(row.place, "signals: one has the id of another signal")
        self._events.add(event.id)
        self._signals.update(signals)
        return row


def _signal_ids(row: Prepared) -> list[UUID]:
    return [each.signal.id for each in row.signals]


def store(log: Log, chunk: Sequence[Outcome]) -> list[Outcome]:
    outcomes = sift(chunk, log.actor.project_id)
    new = [row for row in outcomes if isinstance(row, Prepared)]
    receive_all(log, [row.captured for row in new])
    if signals := [each for row in new for each in row.signals]:
        _store_signals(log, signals)
    for row in new:
        for status in row.way:
            details = row.details if status == row.way[-1] else {}
            advance(log, row.captured.event, status, **details)
    return outcomes


def _store_signals(log: Log, signals: Sequence[Draft]) -> None:
    record(log, signals)
    for each in signals:
        if each.retracted_by is not None:
            generation = Generation.of(log.actor.project_id)
            retract(log, each.signal.id, by=each.retracted_by, generation=generation)
