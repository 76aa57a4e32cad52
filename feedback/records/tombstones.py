"""Recognising erased things when they are sent again or arrive late, without keeping names.

A tombstone has a time. What happened before that time is kept out, and what happens later is new.
"""

import hmac
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from itertools import batched
from uuid import UUID

from django.db.models import QuerySet

from feedback.client.documents import compact
from feedback.client.errors import AlreadyErased
from feedback.client.wire.events import FeedbackTargetType
from feedback.db.statements import ID, prepared
from feedback.db.transactions import atomic_write
from feedback.records.models import Event, Salt, Tombstone
from feedback.records.threads import correlated_with

_AT_A_TIME = 500


class TombstoneKind(StrEnum):
    SUBJECT = "subject"
    #: A whole thread or one of its runs, whichever subjects it served.
    THREAD = "thread"
    THREADS_RUN = "threads_run"
    #: All that names no other subject, on an erased subject's thread or run.
    SUBJECTS_THREAD = "subjects_thread"
    SUBJECTS_RUN = "subjects_run"
    #: Part of a thread's conversation. The agent still has it, and would send it again.
    CONVERSATION = "conversation"
    MESSAGE = "message"
    PAUSE = "pause"
    #: This kind is not an erasure. It records when a thread was seen to have left its erased
    #: pauses.
    MOVED_ON = "moved_on"
    #: An idempotency key, with the digest of the body that it came with.
    KEY = "key"


#: A kind, and the agent's own ids.
type TombstoneName = tuple[TombstoneKind, *tuple[str | None, ...]]


def add(project_id: UUID, names: Iterable[TombstoneName], at: datetime) -> None:
    _save(project_id, dict.fromkeys(names), at)


def add_keys_of(events: Iterable[Event], project_id: UUID, at: datetime) -> None:
    _save(project_id, {_key_of(each): each.id for each in events if each.idempotency_key}, at)


def remove(project_id: UUID, names: Iterable[TombstoneName]) -> None:
    if found := find(project_id, names):
        Tombstone.objects.filter(pk__in=[each.pk for each in found.values()]).delete()


def _save(project_id: UUID, names: Mapping[TombstoneName, UUID | None], at: datetime) -> None:
    if not names:
        return
    salt = salt_of(project_id)
    Tombstone.objects.bulk_create(
        [
            Tombstone(id=_digest(salt, name), project_id=project_id, erased_at=at, event_id=event)
            for name, event in names.items()
        ],
        update_conflicts=True,
        unique_fields=("id",),
        update_fields=("erased_at", "event_id"),
    )


def find(project_id: UUID, names: Iterable[TombstoneName]) -> dict[TombstoneName, Tombstone]:
    """Every write calls this, so it costs one query in a project that has erased nothing."""
    if not (names := set(names)) or not (salts := _salt_if_any_tombstone(project_id)):
        return {}
    by_id = {_digest(bytes.fromhex(salts[0]), name): name for name in names}
    found = (Tombstone.objects.filter(pk__in=some) for some in batched(by_id, _AT_A_TIME))
    return {by_id[each.pk]: each for some in found for each in some}


def erased_at(project_id: UUID, *names: TombstoneName) -> datetime | None:
    return max((each.erased_at for each in find(project_id, names).values()), default=None)


@prepared(ID)
def _salt_if_any_tombstone(project_id: UUID) -> QuerySet[Tombstone, str]:
    of_project = Tombstone.objects.filter(project=project_id)
    return of_project.values_list("project__salt__value", flat=True)[:1]


def salt_of(project_id: UUID) -> bytes:
    """A project's salt, which is made on first use.

    It is kept in the database, so that a new secret key changes no digest.
    """
    if not (stored := _stored_salt(project_id)):
        with atomic_write():
            new = Salt(project_id=project_id, value=secrets.token_hex(32))
            Salt.objects.bulk_create([new], ignore_conflicts=True)
            stored = _stored_salt(project_id)
    return bytes.fromhex(*stored)


@prepared(ID)
def _stored_salt(project_id: UUID) -> QuerySet[Salt, str]:
    return Salt.objects.filter(pk=project_id).values_list("value", flat=True)


def _digest(salt: bytes, name: TombstoneName) -> UUID:
    return UUID(bytes=hmac.digest(salt, compact([*name]).encode(), "sha256")[:16])


def covering(
    subject_id: str | None, threads: Collection[str], runs: Collection[str]
) -> list[TombstoneName]:
    """The tombstones that would cover something of this subject on these threads and runs."""
    whole: list[TombstoneName] = [(TombstoneKind.THREAD, thread) for thread in threads]
    whole += [(TombstoneKind.THREADS_RUN, run) for run in runs]
    if subject_id is not None:
        return [*whole, (TombstoneKind.SUBJECT, subject_id)]
    return [
        *whole,
        *((TombstoneKind.SUBJECTS_THREAD, thread) for thread in threads),
        *((TombstoneKind.SUBJECTS_RUN, run) for run in runs),
    ]


def add_late_thread(project_id: UUID, subject_id: str, thread_id: str, at: datetime) -> None:
    """Add tombstones for a thread that turns out to have been an erased subject's.

    More of the thread's events may follow, and they must be kept out too.
    """
    since = erased_at(project_id, (TombstoneKind.SUBJECT, subject_id))
    if since is not None and at < since:
        names: list[TombstoneName] = [
            (TombstoneKind.SUBJECTS_THREAD, thread_id),
            (TombstoneKind.CONVERSATION, thread_id),
        ]
        newer = {n for n, found in find(project_id, names).items() if found.erased_at > since}
        add(project_id, set(names) - newer, since)


def erased_among(events: Sequence[Event], project_id: UUID) -> dict[UUID, Event | AlreadyErased]:
    """Checks unsaved events against the tombstones.

    Returns, by event id, the erased event that it repeats or the reason why it must be kept out.
    """
    late = {event.id: _covering_event(event) for event in events if event.occurred_at}
    keys = {event.id: _key_of(event) for event in events if event.idempotency_key}
    found = find(project_id, [*keys.values(), *(n for names in late.values() for n in names)])
    repeated = Event.objects.in_bulk([each.event_id for each in found.values() if each.event_id])
    results: dict[UUID, Event | AlreadyErased] = {}
    for event in events if found else ():
        of_key = found.get(keys[event.id]) if event.id in keys else None
        times = (found[name].erased_at for name in late.get(event.id, ()) if name in found)
        if of_key is not None and of_key.event_id in repeated:
            results[event.id] = repeated[of_key.event_id]
        elif of_key is not None:  # The erased event is newer than a backup that was restored.
            results[event.id] = AlreadyErased("idempotency_key: its event has been erased.")
        elif any(event.occurred_at < time for time in times):
            results[event.id] = AlreadyErased(
                "occurred_at: this happened before its subject or thread was erased, so it is "
                "not stored."
            )
    return results


def _covering_event(event: Event) -> list[TombstoneName]:
    aimed_at = {event.target_type: event.target_id}
    threads = {event.thread_id, correlated_with(event), aimed_at.get(FeedbackTargetType.THREAD)}
    runs = () if event.thread_id or FeedbackTargetType.THREAD in aimed_at else event.runs
    return covering(event.subject_id, [each for each in threads if each], runs)


def _key_of(event: Event) -> TombstoneName:
    return TombstoneKind.KEY, event.idempotency_key, event.body_digest
