"""Putting on the record that a scope has crossed a rule's threshold, and that it has cooled."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from feedback.domain.actors import Via
from feedback.domain.signals import SignalRule
from feedback.learning.entries import COOLED, DETECTED
from feedback.learning.models import Episode, Pattern
from feedback.learning.windows import Scope, scope_of
from feedback.log.writing import Log
from feedback.work import outbox
from feedback.work.models import Job

COOLING_JOB = "learning.cool"


def active(project_id: UUID) -> QuerySet[Pattern]:
    return Pattern.objects.filter(project=project_id, cooled_at=None)


def detect(log: Log, scope: Scope, episode: Episode, *, event_id: UUID) -> Pattern:
    """It becomes part of that event's story."""
    pattern = Pattern(
        project_id=log.actor.project_id,
        event_id=event_id,
        key=scope.key,
        rule_id=scope.stored.name,
        rule_version=scope.stored.version,
        rule=scope.stored.body,
        evidence=episode.evidence,
        crossed_at=episode.met_at,
        detected_at=log.now,
        **scope.names,
    )
    facts = {name: getattr(pattern, name) for name in ("rule_version", "evidence", "crossed_at")}
    content = {"rule_id": pattern.rule_id, "rule": pattern.rule, "key": str(pattern.key)}
    pattern.position = log.append(
        DETECTED,
        about=event_id,
        facts={"pattern_id": pattern.id, **facts},
        content={**content, **scope.names},
    ).position
    pattern.save(force_insert=True)
    payload = {"is_imported": log.actor.via is Via.IMPORT}
    due_at = episode.last_at + scope.rule.window
    outbox.enqueue(log, COOLING_JOB, about=pattern.id, payload=payload, due_at=due_at)
    return pattern


def look_again(patterns: QuerySet[Pattern]) -> None:
    """Their windows may have emptied early, or their rule may be gone."""
    jobs = Job.objects.filter(kind=COOLING_JOB, about__in=patterns.values("pk"))
    jobs.filter(state=Job.State.PENDING).update(due_at=Now())


def cool(
    log: Log, pattern: Pattern, cause: Pattern.Cause, *, emptied_at: datetime | None = None
) -> None:
    pattern.cooled_at, pattern.cause = log.now, cause.value
    pattern.emptied_at = emptied_at or log.now
    pattern.save(update_fields=("cooled_at", "cause", "emptied_at"))
    names = scope_of(SignalRule.from_reply(pattern.rule), pattern)
    log.append(
        COOLED,
        about=pattern.event_id,
        facts={"pattern_id": pattern.id, "cause": cause, "emptied_at": pattern.emptied_at},
        content={"rule_id": pattern.rule_id, **names},
    )
