"""Importing a file in chunks of one transaction each, so that it can stop and run again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice
from uuid import UUID

from feedback.client.errors import Conflict, Invalid, TooLarge
from feedback.client.wire import limits
from feedback.domain.actors import Actor, Permission, Via
from feedback.extensions.redaction import redact
from feedback.learning.actions.signals import SignalDraft, record, retract
from feedback.learning.models import Generation, Signal
from feedback.learning.policy import Vocabulary
from feedback.log.writing import Log, writing
from feedback.records import tombstones
from feedback.records.actions import advance, receive_all
from feedback.records.models import Event
from feedback.transfer.erasure import erased_keys_among
from feedback.transfer.importer.identity import Identities, Identity
from feedback.transfer.importer.preparation import PreparedRow, prepare
from feedback.transfer.importer.survey import FileSurvey, ParsedRow
from feedback.transfer.readers.rows import TOO_LONG, BadRow

# Small enough that each transaction holds the project's lock for well under 100 ms.
_ENTRIES_PER_TRANSACTION = 200
_BYTES_PER_TRANSACTION = 2 * limits.MAX_ITEM_BYTES


class Skipped(Enum):
    KNOWN = auto()
    ERASED = auto()


#: A `PreparedRow` is a new row.
type RowResult = PreparedRow | Skipped | BadRow


@dataclass
class RowCounts:
    added: int = 0
    known: int = 0
    erased: int = 0
    bad: int = 0

    @property
    def rows(self) -> int:
        return self.added + self.known + self.erased + self.bad

    def count(self, results: Iterable[RowResult]) -> None:
        for result in results:
            self.added += isinstance(result, PreparedRow)
            self.known += result is Skipped.KNOWN
            self.erased += result is Skipped.ERASED
            self.bad += isinstance(result, BadRow)


type OnChunk = Callable[[Sequence[RowResult]], None]


def import_rows(
    survey: FileSurvey, on_chunk: OnChunk, *, dry_run: bool = False, skip: int = 0, actor: Actor
) -> None:
    """Import a surveyed file.

    `on_chunk` is called with the result of each row, within the transaction that stores the chunk.
    `skip` is the number of rows that an earlier try finished.
    """
    actor.require(Permission.MANAGE)
    actor = replace(actor, via=Via.IMPORT, permissions=actor.permissions | {Permission.WRITE})
    vocabulary = Vocabulary.of(actor.project_id)
    with closing(Identities(actor.project_id)) as identities:
        rows = islice((_identified(row, identities) for row in survey.drafts()), skip, None)
        for chunk in _chunks(_prepared(row, vocabulary, actor) for row in rows):
            if dry_run:
                on_chunk(_compare_with_stored(chunk, actor.project_id))
                continue
            with writing(actor) as log:
                on_chunk(store(log, chunk))


def _identified(
    row: ParsedRow | BadRow, identities: Identities
) -> tuple[ParsedRow, Identity] | RowResult:
    if isinstance(row, BadRow):
        return row
    if row.draft.is_erased:
        return Skipped.ERASED
    try:
        identity = identities.identify(row)
    except Invalid as error:
        return BadRow(row.place, error.detail)
    except RecursionError:
        return BadRow(row.place, f"is nested deeper than {limits.MAX_NESTING} levels")
    return Skipped.KNOWN if identity.is_repeat else (row, identity)


def _prepared(
    row: tuple[ParsedRow, Identity] | RowResult, vocabulary: Vocabulary, actor: Actor
) -> RowResult:
    if isinstance(row, tuple):
        try:
            return prepare(*row, vocabulary, actor=actor)
        except Invalid as error:
            row = BadRow(row[0].place, row[0].in_its_words(error))
        except TooLarge:
            row = BadRow(row[0].place, TOO_LONG)
        except Conflict as error:
            row = BadRow(row[0].place, error.detail)
    return replace(row, cause=redact(row.cause)) if isinstance(row, BadRow) else row


def _chunks(rows: Iterator[RowResult]) -> Iterator[list[RowResult]]:
    chunk: list[RowResult] = []
    entries = size = 0
    for row in rows:
        chunk.append(row)
        entries += row.weight if isinstance(row, PreparedRow) else 1
        size += len(row.captured.content.body) if isinstance(row, PreparedRow) else 0
        if entries >= _ENTRIES_PER_TRANSACTION or size >= _BYTES_PER_TRANSACTION:
            yield chunk
            chunk, entries, size = [], 0, 0
    if chunk:
        yield chunk


def _compare_with_stored(chunk: Sequence[RowResult], project_id: UUID) -> list[RowResult]:
    stored = _StoredRows([row for row in chunk if isinstance(row, PreparedRow)], project_id)
    return [stored.result_for(row) if isinstance(row, PreparedRow) else row for row in chunk]


class _StoredRows:
    """Looks up which of these rows' keys and ids the project already has, or has erased."""

    def __init__(self, rows: Sequence[PreparedRow], project_id: UUID) -> None:
        keys = [row.captured.event.idempotency_key for row in rows]
        keys += [key for row in rows for key, _ in row.former_keys]
        keyed = Event.objects.filter(project=project_id, idempotency_key__in=keys)
        self._digests = dict(keyed.values_list("idempotency_key", "body_digest"))
        self._erased = erased_keys_among(keys, project_id)
        self._covered = tombstones.erased_among([row.captured.event for row in rows], project_id)
        # Filter by primary key alone. Given the project too, SQLite may scan all of its events.
        named = Event.objects.filter(pk__in=[pk for row in rows for pk in row.other_ids])
        self._events = {pk for pk, of in named.values_list("pk", "project") if of == project_id}
        signals = Signal.objects.filter(pk__in=[pk for row in rows for pk in _signal_ids(row)])
        self._signals = set(signals.values_list("pk", flat=True))

    def result_for(self, row: PreparedRow) -> RowResult:
        event, signals = row.captured.event, _signal_ids(row)
        if not self._erased.isdisjoint({event.idempotency_key, *dict(row.former_keys)}):
            return Skipped.ERASED
        if any(self._digests.get(key) == digest for key, digest in row.former_keys):
            return Skipped.KNOWN
        if row.fault:
            return BadRow(row.place, redact(row.fault))
        if not self._events.isdisjoint(row.other_ids):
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


def _signal_ids(row: PreparedRow) -> list[UUID]:
    return [each.signal.id for each in row.signals]


def store(log: Log, chunk: Sequence[RowResult]) -> list[RowResult]:
    results = _compare_with_stored(chunk, log.actor.project_id)
    new = [row for row in results if isinstance(row, PreparedRow)]
    receive_all(log, [row.captured for row in new])
    if signals := [each for row in new for each in row.signals]:
        _store_signals(log, signals)
    for row in new:
        for status in row.statuses:
            details = row.details if status == row.statuses[-1] else {}
            advance(log, row.captured.event, status, **details)
    return results


def _store_signals(log: Log, signals: Sequence[SignalDraft]) -> None:
    record(log, signals)
    for each in signals:
        if each.retracted_by is not None:
            generation = Generation.of(log.actor.project_id)
            retract(log, each.signal.id, by=each.retracted_by, generation=generation)
