"""Writes that are tried out first: a forecast of a change, and a part that may fail by itself."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction

from feedback.domain.actors import Actor
from feedback.log import registry
from feedback.log.chain import Sealed
from feedback.log.models import Entry, Head
from feedback.log.writing import Log, locked


def forecast(change: Callable[[], object], *, actor: Actor) -> list[str]:
    """Sentences for whoever is about to make a change. It stores nothing, and raises as it would.

    Running the action itself means that a forecast cannot disagree with what then happens.
    """
    with locked(actor), transaction.atomic():
        reports = [watch(actor.project_id) for watch in registry.forecasters]
        change()
        sentences = [sentence for report in reports for sentence in report()]
        transaction.set_rollback(True)
    return sentences


class _Rehearsal(Log):
    """Gives out the positions that the real log will, and keeps what was appended."""

    def __init__(self, log: Log) -> None:
        super().__init__(log.actor, Head(position=log.position))
        self.now = log.now
        self.appended: list[tuple[str, UUID, Mapping[str, Any], Sealed]] = []

    def append(
        self,
        entry_type: str,
        *,
        about: UUID,
        facts: Mapping[str, Any],
        content: dict[str, Any] | Sealed | None = None,
    ) -> Entry:
        sealed = content if isinstance(content, Sealed) else Sealed.of(content or {})
        self.appended.append((entry_type, about, facts, sealed))
        return super().append(entry_type, about=about, facts=facts, content=sealed)


@contextmanager
def tentatively(log: Log) -> Iterator[Log]:
    """If the block raises, neither its rows nor its entries stay, and the write can go on."""
    rehearsal = _Rehearsal(log)
    with transaction.atomic():
        yield rehearsal
    for entry_type, about, facts, content in rehearsal.appended:
        log.append(entry_type, about=about, facts=facts, content=content)
