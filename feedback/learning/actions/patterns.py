"""Noticing that a scope has crossed a rule's threshold, and cooling it again."""

from dataclasses import replace
from datetime import datetime
from uuid import UUID, uuid5

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from feedback.client.documents import canonical
from feedback.domain.actors import Actor, Via
from feedback.domain.signal_rules import SignalRule
from feedback.learning.entries import COOLED, DETECTED
from feedback.learning.models import Definition, Generation, Pattern, Signal
from feedback.learning.windows import Scope, scope_of
from feedback.log import outbox
from feedback.log.models import Job
from feedback.log.transactions import snapshot
from feedback.log.writing import Log, writing

COOLING_JOB = "learning.cool"
MOST_EVIDENCE = 50


def active(project_id: UUID) -> QuerySet[Pattern]:
    return Pattern.objects.filter(project=project_id, cooled_at=None)


def notice(log: Log, signal: Signal, stored: Definition, rule: SignalRule, scope: Scope) -> None:
    """For a signal that met a rule, and is not stored yet. A pattern may hold it already."""
    names = scope_of(rule, signal)
    key = uuid5(stored.id, canonical([stored.version, names]))
    earlier, moment = Pattern.objects.filter(key=key), signal.occurred_at
    if (
        earlier.filter(emptied_at=None).exists()
        or earlier.filter(emptied_at__gt=moment, crossed_at__lte=moment).exists()
    ):
        return
    others = scope.sample(moment, up_to=min(rule.threshold, MOST_EVIDENCE) - 1)
    pattern = Pattern(
        project_id=signal.project_id,
        event_id=signal.event_id,
        key=key,
        rule_id=stored.name,
        rule_version=stored.version,
        rule=stored.body,
        evidence=[str(signal_id) for signal_id in (*others, signal.id)],
        crossed_at=moment,
        detected_at=log.now,
        **names,
    )
    _store(log, pattern, names)
    payload = {"is_imported": log.actor.via is Via.IMPORT}
    outbox.enqueue(log, COOLING_JOB, about=pattern.id, payload=payload, due_at=moment + rule.window)


def _store(log: Log, pattern: Pattern, names: dict[str, str]) -> None:
    facts = {name: getattr(pattern, name) for name in ("rule_version", "evidence", "crossed_at")}
    content = {"rule_id": pattern.rule_id, "rule": pattern.rule, "key": str(pattern.key), **names}
    pattern.position = log.append(
        DETECTED, about=pattern.event_id, facts={"pattern_id": pattern.id, **facts}, content=content
    ).position
    pattern.save(force_insert=True)


def look_again(patterns: QuerySet[Pattern]) -> None:
    """Their windows may have emptied early, or their rule may be gone."""
    jobs = Job.objects.filter(kind=COOLING_JOB, about__in=patterns.values("pk"))
    jobs.filter(state=Job.State.PENDING).update(due_at=Now())


def cool_when_empty(job: Job) -> None:
    pattern = active(job.project_id).filter(pk=job.about).first()
    if pattern is None:
        return
    rule = SignalRule.from_reply(pattern.rule)
    with snapshot():
        last = _scope(pattern, rule).last_occurred_at() or pattern.crossed_at - rule.window
    empties_at = last + rule.window
    if _is_in_force(pattern) and empties_at > timezone.now():
        raise outbox.NextRound((empties_at - timezone.now()).total_seconds())
    with writing(_cooler(job, pattern, empties_at)) as log:
        if not active(job.project_id).filter(pk=pattern.pk).exists():
            return
        if not _is_in_force(pattern):
            cool(log, pattern, Pattern.Cause.RULE_CHANGED, emptied_at=log.now)
        elif _scope(pattern, rule).has_any_after(last):
            raise outbox.NextRound(0)
        else:
            cool(log, pattern, Pattern.Cause.WINDOW_EMPTIED, emptied_at=empties_at)


def _cooler(job: Job, pattern: Pattern, empties_at: datetime) -> Actor:
    """A pattern that was over before it was imported ends as quietly as it began."""
    actor = Actor.system(job.project_id)
    is_history = job.payload["is_imported"] and empties_at <= pattern.detected_at
    return replace(actor, via=Via.IMPORT) if is_history else actor


def _scope(pattern: Pattern, rule: SignalRule) -> Scope:
    return Scope(Generation.of(pattern.project_id), rule, scope_of(rule, pattern))


def _is_in_force(pattern: Pattern) -> bool:
    rules = Definition.objects.of(pattern.project_id).filter(kind=Definition.Kind.RULE)
    return rules.filter(name=pattern.rule_id, version=pattern.rule_version).exists()


def cool(log: Log, pattern: Pattern, cause: Pattern.Cause, *, emptied_at: datetime) -> None:
    pattern.cooled_at, pattern.cause, pattern.emptied_at = log.now, cause.value, emptied_at
    pattern.save(update_fields=("cooled_at", "cause", "emptied_at"))
    names = scope_of(SignalRule.from_reply(pattern.rule), pattern)
    log.append(
        COOLED,
        about=pattern.event_id,
        facts={"pattern_id": pattern.id, "cause": cause, "emptied_at": emptied_at},
        content={"rule_id": pattern.rule_id, **names},
    )
