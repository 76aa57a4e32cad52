"""After a restore: erasing again what the replaced database had erased."""

from collections.abc import Iterator
from itertools import batched

from feedback.access.actions.erasing import ERASED_DOMAIN, erase_member
from feedback.access.models import Member
from feedback.domain.actors import SYSTEM
from feedback.log.erasing import PARTLY_ERASED
from feedback.log.registry import Erasing
from feedback.log.replaced import Replaced, counted
from feedback.log.writing import writing
from feedback.records.entries import ERASED_ENTRY
from feedback.records.erasure.actions import EVENTS_PER_TRANSACTION, erase_events, erase_within
from feedback.records.models import Event


def reapply_erasures(replaced: Replaced) -> Iterator[str]:
    yield from counted(_erase_events(replaced), "Erased {}.", "event")
    yield from counted(_erase_people(replaced), "Erased {}.", "member")


def _erase_events(replaced: Replaced) -> int:
    """What went by its age goes that way again, which spares what is newer on its thread."""
    events = Event.objects.filter(project=replaced.project_id, erased_at=None).only("id")
    by_retention = replaced.later_entries.filter(type=ERASED_ENTRY, actor=SYSTEM)
    aged, erased = set(by_retention.values_list("about", flat=True)), 0
    ids = [event.id for event, _ in replaced.changed(events, ERASED_ENTRY)]
    for chunk in batched(aged.intersection(ids), EVENTS_PER_TRANSACTION):
        with writing(replaced.actor) as log:
            erased += erase_within(log, Erasing(chunk, by_age=True))[0]
    left = [event.id for event, _ in replaced.changed(events, ERASED_ENTRY)] if aged else ids
    return erased + erase_events(left, actor=replaced.actor)


def _erase_people(replaced: Replaced) -> int:
    stand_in = f"@{ERASED_DOMAIN}"
    named = Member.objects.filter(project=replaced.project_id).exclude(email__endswith=stand_in)
    pairs = replaced.changed(named, PARTLY_ERASED)
    gone = [member for member, later in pairs if later.email.endswith(stand_in)]
    for member in gone:
        erase_member(member, actor=replaced.actor)
    return len(gone)
