"""Importing a file: a chunk of rows to a transaction, so it can stop anywhere and run again."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice

from feedback.client.errors import Conflict, Invalid, TooLarge
from feedback.client.wire import limits
from feedback.domain.actors import Actor, Permission, Via
from feedback.extensions.redaction import redact
from feedback.learning.policy import Vocabulary
from feedback.log.writing import writing
from feedback.transfer.importing import storing
from feedback.transfer.importing.identity import Identities, Identity
from feedback.transfer.importing.outcomes import Outcome, Skipped
from feedback.transfer.importing.preparing import Prepared, prepare
from feedback.transfer.importing.survey import Found, Survey
from feedback.transfer.reading.rows import TOO_LONG, BadRow

# So that a chunk holds the project's lock for well under 100 ms.
_ENTRIES_PER_TRANSACTION = 200
_BYTES_PER_TRANSACTION = 2 * limits.MAX_ITEM_BYTES

type Listener = Callable[[Sequence[Outcome]], None]


def import_rows(
    survey: Survey, on_chunk: Listener, *, dry_run: bool = False, skip: int = 0, actor: Actor
) -> None:
    """`on_chunk` hears what became of each row, within the transaction that stores them.

    `skip` is how many rows an earlier try got through.
    """
    actor.require(Permission.MANAGE)
    actor = replace(actor, via=Via.IMPORT, permissions=actor.permissions | {Permission.WRITE})
    vocabulary = Vocabulary.of(actor.project_id)
    with closing(Identities(actor.project_id)) as identities:
        rows = islice((_identified(row, identities) for row in survey.drafts()), skip, None)
        for chunk in _chunks(_prepared(row, vocabulary, actor) for row in rows):
            if dry_run:
                on_chunk(storing.sift(chunk, actor.project_id))
                continue
            with writing(actor) as log:
                on_chunk(storing.store(log, chunk))


def _identified(row: Found | BadRow, identities: Identities) -> tuple[Found, Identity] | Outcome:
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
    row: tuple[Found, Identity] | Outcome, vocabulary: Vocabulary, actor: Actor
) -> Outcome:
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


def _chunks(rows: Iterator[Outcome]) -> Iterator[list[Outcome]]:
    chunk: list[Outcome] = []
    entries = size = 0
    for row in rows:
        chunk.append(row)
        entries += row.weight if isinstance(row, Prepared) else 1
        size += len(row.captured.content.body) if isinstance(row, Prepared) else 0
        if entries >= _ENTRIES_PER_TRANSACTION or size >= _BYTES_PER_TRANSACTION:
            yield chunk
            chunk, entries, size = [], 0, 0
    if chunk:
        yield chunk
