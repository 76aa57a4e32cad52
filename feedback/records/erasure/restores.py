"""After a restore: erasing again what the replaced database had erased."""

from collections.abc import Iterator
from itertools import batched

from feedback.access.actions.erasure import ERASED_DOMAIN, erase_member
from feedback.access.models import Member
from feedback.domain.actors import SYSTEM
from feedback.log.erasure import PARTLY_ERASED
from feedback.log.restores import REPLACED, Replaced, counted, with_later_rows
from feedback.log.writing import writing
from feedback.records import tombstones
from feedback.records.entries import ERASED_ENTRY
from feedback.records.erasure.actions import EVENTS_PER_TRANSACTION, erase_events, erase_within
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.models import Event, Salt, SubjectLink, Tombstone
from feedback.records.subjects import links_of
from feedback.work.shredding import shred

_ROWS_PER_TRANSACTION = 500


def reapply_erasures(replaced: Replaced) -> Iterator[str]:
    yield from counted(_erase_events(replaced), "Erased {}.", "event")
    yield from counted(_erase_people(replaced), "Erased {}.", "member")


def reapply_salt(replaced: Replaced) -> Iterator[str]:
    """Runs before the erasures, because the replaced database's tombstones need its salt."""
    for salt in Salt.objects.using(REPLACED).filter(pk=replaced.project_id):
        with writing(replaced.actor):
            Salt.objects.update_or_create(pk=salt.pk, defaults={"value": salt.value})
    yield from ()


def reapply_tombstones(replaced: Replaced) -> Iterator[str]:
    """Runs after the erasures, so that each tombstone keeps its time and not the restore's."""
    theirs = Tombstone.objects.using(REPLACED).filter(project=replaced.project_id)
    for some in batched(theirs.iterator(), _ROWS_PER_TRANSACTION):
        with writing(replaced.actor):
            Tombstone.objects.bulk_create(
                some, update_conflicts=True, unique_fields=("id",), update_fields=("erased_at",)
            )
    gone = [
        link.pk
        for link, later in with_later_rows(links_of(replaced.project_id))
        if later is None and _is_covered(link)
    ]
    for ids in batched(gone, _ROWS_PER_TRANSACTION):
        with writing(replaced.actor):
            SubjectLink.objects.filter(pk__in=ids).delete()
    shred(replaced.project_id)
    yield from counted(len(gone), "Erased {} from a subject to a thread.", "link")


def _is_covered(link: SubjectLink) -> bool:
    names = tombstones.covering(link.subject_id, [str(link.thread_id)], ())
    erased_at = tombstones.erased_at(link.project_id, *names)
    return erased_at is not None and link.seen_at < erased_at


def _erase_events(replaced: Replaced) -> int:
    """Events that were erased by age are erased that way again, to spare their threads."""
    events = Event.objects.filter(project=replaced.project_id, erased_at=None).only("id")
    by_retention = replaced.later_entries.filter(type=ERASED_ENTRY, actor=SYSTEM)
    aged, erased = set(by_retention.values_list("about", flat=True)), 0
    ids = [event.id for event, _ in replaced.changed(events, ERASED_ENTRY)]
    for chunk in batched(aged.intersection(ids), EVENTS_PER_TRANSACTION):
        with writing(replaced.actor) as log:
            erased += erase_within(log, ErasureStep(chunk, by_age=True))[0]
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
