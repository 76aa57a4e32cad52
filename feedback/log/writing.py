"""The write transaction: every change to the record, with its entries, goes through here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

from feedback.client.documents import compact, to_json
from feedback.db.statements import ID, cache_related, insert_all, new_row, prepared, save_columns
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.log import registry
from feedback.log.chain import Sealed, entry_hash
from feedback.log.models import Content, Entry, Head

_preconditions: ContextVar[list[Callable[[], None]]] = ContextVar("preconditions")
_imported = cache(import_string)


class Log:
    """A project's log, held by its one writer."""

    def __init__(self, actor: Actor, head: Head) -> None:
        self.actor = actor
        #: The time of every entry in this transaction.
        self.now = timezone.now()
        self._head = head
        self._entries: list[Entry] = []
        self._contents: list[Content] = []

    @property
    def position(self) -> int:
        return self._head.position

    @contextmanager
    def acting_as(self, actor: Actor) -> Iterator[None]:
        """Credit the block's entries to another actor, such as a rule that reacts to a change."""
        first, self.actor = self.actor, actor
        try:
            yield
        finally:
            self.actor = first

    def append(
        self,
        entry_type: str,
        *,
        about: UUID,
        facts: Mapping[str, Any],
        content: dict[str, Any] | Sealed | None = None,
    ) -> Entry:
        """Add an entry. `facts` stay for ever, so anything that a user gave goes in `content`."""
        sealed = content if isinstance(content, Sealed) else Sealed.of(content or {})
        entry = new_row(
            Entry,
            project_id=self.actor.project_id,
            position=self._head.position + 1,
            type=entry_type,
            version=registry.entry_types[entry_type].version,
            occurred_at=self.now,
            actor=self.actor.id,
            via=str(self.actor.via),
            about=about,
            facts=compact({name: _as_json(value) for name, value in facts.items()}),
            content_digest=sealed.digest,
        )
        entry.hash = entry_hash(entry, self._head.hash)
        self._head.position, self._head.hash = entry.position, entry.hash
        self._entries.append(entry)
        stored = new_row(Content, entry_id=entry.id, salt=sealed.salt, body=sealed.body)
        cache_related(entry, "content", stored)  # So that a subscriber reads it with no query.
        self._contents.append(stored)
        return entry

    def flush(self) -> None:
        """Store the entries so far. Only a writer that reads them back needs to ask."""
        while self._entries:  # A subscriber may append more.
            entries, self._entries = self._entries, []
            insert_all(entries)
            insert_all(self._contents)
            self._contents = []
            save_columns(self._head, "position", "hash")
            _imported(settings.LOG_ACCESS_CHECK)(self, entries)
            for subscriber in settings.LOG_SUBSCRIBERS:
                _imported(subscriber)(self, entries)


def _as_json(fact: Any) -> Any:
    """Nearly all facts are ids. This skips the other types, which `to_json` tries first."""
    return str(fact) if isinstance(fact, UUID) else to_json(fact)


@prepared(ID)
def _locked_head(project_id: UUID) -> QuerySet[Head]:
    return Head.objects.select_for_update().filter(pk=project_id)


@contextmanager
def writing(actor: Actor) -> Iterator[Log]:
    """Lock the project's log, so that positions have no gaps and follow the order of commits.

    Validate and redact first: the project's other writers wait for as long as this is held.
    """
    with atomic_write():
        log = Log(actor, *_locked_head(actor.project_id))
        while waiting := _preconditions.get(None):
            waiting.pop(0)()
        yield log
        log.flush()


@contextmanager
def locked(actor: Actor) -> Iterator[None]:
    """Hold the project's lock across a check and the actions that rely on it, as one write."""
    with writing(actor):
        yield


@contextmanager
def precondition(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` as soon as the block first takes the lock. It refuses the write by raising.

    Unlike `locked`, this leaves an action's own validation, such as a DNS look-up, before the lock.
    """
    waiting = _preconditions.get([])
    waiting.append(check)
    token = _preconditions.set(waiting)
    try:
        yield
    finally:
        _preconditions.reset(token)
        if check in waiting:
            waiting.remove(check)
