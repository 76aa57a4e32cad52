"""The job that ends a pattern when a whole window has passed, or its rule has changed."""

from dataclasses import replace
from datetime import datetime

from feedback.domain.actors import Actor, Via
from feedback.learning.actions import patterns
from feedback.learning.actions.episodes import Episodes
from feedback.learning.models import Episode, Pattern
from feedback.learning.windows import Rules, Scope
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job


def cool_when_empty(job: Job) -> None:
    with writing(Actor.system(job.project_id)) as log:
        seconds_left = _cool(log, job)
    if seconds_left is not None:
        raise outbox.NextRound(seconds_left)


def _cool(log: Log, job: Job) -> float | None:
    """The seconds until it is worth looking again, unless the pattern is over."""
    pattern = patterns.active(job.project_id).filter(pk=job.about).first()
    if pattern is None:
        return None
    scope = Rules(job.project_id).scope_behind(pattern)
    if scope is None:
        patterns.cool(log, pattern, Pattern.Cause.RULE_CHANGED)
        return None
    last_at = episode_of(pattern, scope).last_at
    if scope.last_in_a_row(last_at) > last_at:
        Episodes(log, scope).recount(last_at, last_at, finds_history=False)
        return 0
    empties_at = last_at + scope.rule.window
    if empties_at > log.now:
        return (empties_at - log.now).total_seconds()
    with log.acting_as(_cooler(job, pattern, empties_at)):
        patterns.cool(log, pattern, Pattern.Cause.WINDOW_EMPTIED, emptied_at=empties_at)
    return None


def episode_of(pattern: Pattern, scope: Scope) -> Episode:
    """One that has been lost starts again from the crossing, and is right once it is recounted."""
    known = dict.fromkeys(("first_at", "met_at", "last_at"), pattern.crossed_at)
    episode, _ = Episode.objects.get_or_create(
        project_id=pattern.project_id,
        pattern=pattern,
        defaults={"rule": scope.stored, "key": scope.key, "evidence": pattern.evidence, **known},
    )
    return episode


def _cooler(job: Job, pattern: Pattern, empties_at: datetime) -> Actor:
    """A pattern that was over before it was imported ends as quietly as it began."""
    actor = Actor.system(job.project_id)
    is_history = job.payload["is_imported"] and empties_at <= pattern.detected_at
    return replace(actor, via=Via.IMPORT) if is_history else actor
