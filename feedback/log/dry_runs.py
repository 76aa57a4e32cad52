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
    """Make a change, roll it back, and return sentences on what it would hold up.

    The action itself runs, so it raises its usual errors, and the forecast matches the real change.
    """
    with locked(actor), transaction.atomic():
        reports = [watch(actor.project_id) for watch in registry.forecasters]
        change()
        sentences = [sentence for report in reports for sentence in report()]
        transaction.set_rollback(True)
    return sentences


class _TentativeLog(Log):
    """Collects entries without storing them, at the positions that the real log will give them."""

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
    tentative = _TentativeLog(log)
    with transaction.atomic():
        yield tentative
    for entry_type, about, facts, content in tentative.appended:
        log.append(entry_type, about=about, facts=facts, content=content)
