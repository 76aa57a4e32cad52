"""Keeping tallies and examples in the write, and building them anew beside it.

A rebuild fills the next generation a chunk at a time, and shows it in one step. Meanwhile writers
add to the shown generation only, since the rebuild will come to their signals; but they subtract
from both, if it has already passed them.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.learning.models import Example, Generation, Signal, Tally
from feedback.learning.projections import examples, tallies
from feedback.learning.watch_list import watched_in
from feedback.log.writing import writing
from feedback.work import outbox
from feedback.work.models import Job

REBUILD_JOB = "learning.rebuild"
SIGNALS_PER_CHUNK = 100
_CHUNKS_PER_ROUND = 50
_ROWS_PER_DELETE = 500


def add(signals: Sequence[Signal], generation: int) -> None:
    tallies.add(tallies.tallied(signals, generation))
    examples.add(examples.chosen(signals, generation))


def subtract(signals: Sequence[Signal], generation: Generation) -> None:
    """For signals whose rows have just stopped being counted."""
    tallies.subtract(tallies.tallied(signals, generation.shown))
    examples.subtract(signals, generation.shown)
    if generation.building is not None:
        passed = [signal for signal in signals if signal.position <= generation.position]
        tallies.subtract(tallies.tallied(passed, generation.building))
        examples.subtract(passed, generation.building, up_to=generation.position)


def rebuild(project_id: UUID) -> None:
    start_rebuild(project_id)
    while continue_rebuild(project_id):
        pass
    drop_stale(Generation.of(project_id))


def rebuild_in_rounds(job: Job) -> None:
    """For a migration that changes what is tallied, which has begun the next generation."""
    if any(not continue_rebuild(job.project_id) for _ in range(_CHUNKS_PER_ROUND)):
        drop_stale(Generation.of(job.project_id))
    else:
        raise outbox.NextRound(0)


def start_rebuild(project_id: UUID) -> None:
    """One that is under way, or was killed, starts again."""
    with writing(Actor.system(project_id)):
        generation = Generation.of(project_id)
        generation.building = (generation.building or generation.shown) + 1
        generation.position = 0
        generation.save()


def continue_rebuild(project_id: UUID) -> bool:
    """Fold one chunk, and say whether there is more. It is read before the lock is taken."""
    seen = Generation.of(project_id)
    if seen.building is None:
        return False
    chunk, watched = list(_after(seen)[:SIGNALS_PER_CHUNK]), watched_in(project_id)
    counts, newest = tallies.tallied(chunk, seen.building), examples.chosen(chunk, seen.building)
    with writing(Actor.system(project_id)):
        generation = Generation.of(project_id)
        if (generation.building, generation.position) != (seen.building, seen.position):
            return True
        end = chunk[-1].position if chunk else seen.position
        if _after(seen).filter(position__lte=end).count() != len(chunk):
            return True
        if watched_in(project_id) != watched:
            return True
        tallies.add(counts)
        examples.add(newest)
        generation.position = end
        if len(chunk) < SIGNALS_PER_CHUNK:
            _finish(generation, seen.building)
        generation.save()
    return generation.building is not None


def _finish(generation: Generation, built: int) -> None:
    """The last few signals are read under the lock, or a busy project would always have more."""
    rest = list(_after(generation)[:SIGNALS_PER_CHUNK])
    if len(rest) < SIGNALS_PER_CHUNK:
        add(rest, built)
        generation.shown, generation.building, generation.position = built, None, 0


def _after(generation: Generation) -> QuerySet[Signal]:
    signals = Signal.objects.filter(project=generation.project_id, is_counted=True)
    later = signals.filter(position__gt=generation.position).order_by("position")
    return tallies.for_tallying(later)


def drop_stale(generation: Generation) -> None:
    abandoned = Q(generation__gt=generation.shown, generation__lt=generation.building or 0)
    for model in (Tally, Example):
        rows = model.objects.filter(project=generation.project_id)
        for stale in (rows.filter(generation__lt=generation.shown), rows.filter(abandoned)):
            while ids := list(stale.values_list("pk", flat=True)[:_ROWS_PER_DELETE]):
                with atomic_write():
                    model.objects.filter(pk__in=ids).delete()
