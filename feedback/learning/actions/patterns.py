"""Patterns: recording that a scope has crossed a rule's threshold, and that it has cooled."""

from copy import copy
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from feedback.domain.actors import Actor, Via
from feedback.domain.signals import SignalRule, Stretch, stretches_that_meet
from feedback.learning.entries import COOLED, DETECTED
from feedback.learning.models import Episode, Pattern, Signal
from feedback.learning.windows import Rules, RuleScope, scope_of
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job

COOLING_JOB = "learning.cool"

_MOST_EVIDENCE = 50

_INSTANT = timedelta(microseconds=1)


def active_patterns(project_id: UUID) -> QuerySet[Pattern]:
    return Pattern.objects.filter(project=project_id, cooled_at=None)


def detect(log: Log, scope: RuleScope, episode: Episode, *, event_id: UUID) -> Pattern:
    """Record a new pattern. Its entry is about `event_id`, and is erased with that event."""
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


def recheck_patterns(patterns: QuerySet[Pattern]) -> None:
    """Run the cooling jobs now, because a window may have emptied early or a rule may be gone."""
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


class Episodes:
    """Keeps one scope's episodes in step with its signals, and its patterns with its episodes.

    `recount` handles any change, but reads every signal of the episodes concerned. `add` and
    `remove` handle the usual changes from a signal's neighbours, and call `recount` for the rest.

    The caller holds the project's lock, and has already changed the signals' own rows.
    """

    def __init__(self, log: Log, scope: RuleScope) -> None:
        self._log, self._scope, self._rule = log, scope, scope.rule

    def add(self, signal: Signal, *, is_met: bool) -> None:
        """`is_met` says whether the window that ends with the signal reaches the threshold."""
        at, window = signal.occurred_at, self._rule.window
        match self._near(at, at):
            case [episode] if episode.first_at <= at <= episode.last_at:
                pass
            case [episode] if at < episode.first_at or not self._is_followed(at):
                episode.first_at = min(episode.first_at, at)
                episode.last_at = max(episode.last_at, at)
                self._save(episode, event_id=signal.event_id)
            case [] if not self._is_followed(at):
                if is_met:
                    episode = self._new(Stretch(at, at, at))
                    self._save(episode, event_id=signal.event_id, is_new=True)
            case [] if not self._is_met_between(self._rule.window_start(at), at + window):
                pass
            case _:
                self.recount(at, at, event_id=signal.event_id)

    def remove(self, at: datetime) -> None:
        """Take out a signal that occurred at this time and no longer counts."""
        for episode in self._near(at, at):
            if (rest := self._without(episode, at)) is None:
                self.recount(at, at, finds_history=False)
                return
            rest.save()
            if rest.last_at < episode.last_at:
                recheck_patterns(Pattern.objects.filter(episode=rest))

    def replace_erased_pattern(self, erased: Pattern) -> None:
        """Gives what is left of an erased pattern's episode a new pattern, on another event."""
        for episode in Episode.objects.filter(pattern=erased):
            self._save(episode)

    def recount(
        self,
        start: datetime,
        end: datetime,
        *,
        event_id: UUID | None = None,
        finds_history: bool = True,
    ) -> None:
        """Recount the episodes that touch this range of times.

        With `finds_history`, a newly found episode gets a pattern even if it is already over.
        """
        start, end, old = self._widened(start, end)
        times = self._scope.times(self._rule.window_start(start), end)
        Episode.objects.filter(pk__in=[each.pk for each in old]).delete()
        unclaimed = {each.pk: each.pattern for each in old if each.pattern}
        lasting = set()
        # Newest first, so that the later part keeps the pattern when an episode is split.
        for stretch in reversed(stretches_that_meet(self._rule, times)):
            parts = [e for e in old if e.first_at <= stretch.last and e.last_at >= stretch.first]
            lasting |= {part.pk for part in parts}
            episode = self._new(stretch)
            candidates = [part.pk for part in parts if part.pk in unclaimed]
            if candidates:
                chosen = min(candidates, key=lambda pk: _precedence(unclaimed[pk]))
                episode.pattern = unclaimed.pop(chosen)
            self._save(episode, event_id=event_id, is_new=finds_history and not parts)
        for pk, pattern in unclaimed.items():
            if pattern.cooled_at is None:
                cause = Pattern.Cause.MERGED if pk in lasting else Pattern.Cause.BELOW_THRESHOLD
                cool(self._log, pattern, cause)
        recheck_patterns(Pattern.objects.filter(pk__in=[each.pattern_id for each in old]))

    def _near(self, start: datetime, end: datetime) -> list[Episode]:
        """The episodes that come within one window of this range."""
        near = Episode.objects.filter(
            key=self._scope.key,
            last_at__gte=self._rule.window_start(start),
            first_at__lte=end + self._rule.window,
        )
        return list(near.select_related("pattern"))

    def _widened(self, start: datetime, end: datetime) -> tuple[datetime, datetime, list[Episode]]:
        """Widens a range until it splits no episode, and returns it with the stored episodes."""
        while True:
            near = self._near(start, end)
            first = min([start, *(each.first_at for each in near)])
            last = self._scope.last_in_a_row(max([end, *(each.last_at for each in near)]))
            if (first, last) == (start, end):
                return start, end, near
            start, end = first, last

    def _is_followed(self, at: datetime) -> bool:
        return self._scope.holds(1, at + _INSTANT, at + self._rule.window)

    def _is_met_between(self, start: datetime, end: datetime) -> bool:
        has_enough = self._scope.holds(self._rule.threshold, start, end)
        return has_enough and bool(stretches_that_meet(self._rule, self._scope.times(start, end)))

    def _without(self, episode: Episode, at: datetime) -> Episode | None:
        """The episode less one signal. None if it may have split, or fallen below the threshold."""
        rest = copy(episode)
        if episode.first_at <= at <= episode.last_at:
            before = self._scope.last(episode.first_at, at)
            after = self._scope.first(at, episode.last_at)
            if before and after:
                if after - before > self._rule.window:
                    return None
            elif before:
                rest.last_at = before
            elif after:
                rest.first_at = after
            else:
                return None
        if self._rule.window_start(episode.met_at) <= at <= episode.met_at:
            met_at = next(filter(self._scope.is_met, (episode.met_at, rest.last_at)), None)
            if met_at is None:
                return None
            rest.met_at, rest.evidence = met_at, self._evidence(met_at)
        return rest

    def _new(self, stretch: Stretch) -> Episode:
        return Episode(
            project_id=self._log.actor.project_id,
            rule=self._scope.stored,
            key=self._scope.key,
            first_at=stretch.first,
            last_at=stretch.last,
            met_at=stretch.met,
            evidence=self._evidence(stretch.met),
        )

    def _evidence(self, met_at: datetime) -> list[str]:
        found = self._scope.sample(met_at, up_to=min(self._rule.threshold, _MOST_EVIDENCE))
        return [str(signal_id) for signal_id in found]

    def _save(
        self, episode: Episode, *, event_id: UUID | None = None, is_new: bool = False
    ) -> None:
        """An episode that is not over gets an active pattern, even if its last one has cooled."""
        is_over = episode.last_at + self._rule.window <= self._log.now
        is_active = episode.pattern is not None and episode.pattern.cooled_at is None
        if is_new or not (is_over or is_active):
            # Use the newest event, because an erasure of many events takes the older ones next.
            event_id = event_id or self._scope.newest_event(episode.last_at)
            episode.pattern = detect(self._log, self._scope, episode, event_id=event_id)
        episode.save()


def _precedence(pattern: Pattern) -> tuple[bool, int]:
    """Sorts active patterns before cooled ones, and then earlier ones first."""
    return pattern.cooled_at is not None, pattern.position


def cool_when_empty(job: Job) -> None:
    """The job that ends a pattern once a whole window has passed, or its rule has changed."""
    with writing(Actor.system(job.project_id)) as log:
        seconds_left = _cool_if_over(log, job)
    if seconds_left is not None:
        raise outbox.NextRound(seconds_left)


def _cool_if_over(log: Log, job: Job) -> float | None:
    """Returns the seconds until the next check, or None if the pattern is over."""
    pattern = active_patterns(job.project_id).filter(pk=job.about).first()
    if pattern is None:
        return None
    scope = Rules(job.project_id).scope_behind(pattern)
    if scope is None:
        cool(log, pattern, Pattern.Cause.RULE_CHANGED)
        return None
    last_at = episode_of(pattern, scope).last_at
    if scope.last_in_a_row(last_at) > last_at:
        Episodes(log, scope).recount(last_at, last_at, finds_history=False)
        return 0
    empties_at = last_at + scope.rule.window
    if empties_at > log.now:
        return (empties_at - log.now).total_seconds()
    with log.acting_as(_cooling_actor(job, pattern, empties_at)):
        cool(log, pattern, Pattern.Cause.WINDOW_EMPTIED, emptied_at=empties_at)
    return None


def episode_of(pattern: Pattern, scope: RuleScope) -> Episode:
    """A missing episode is made again from the crossing. A recount then corrects it."""
    known = dict.fromkeys(("first_at", "met_at", "last_at"), pattern.crossed_at)
    episode, _ = Episode.objects.get_or_create(
        project_id=pattern.project_id,
        pattern=pattern,
        defaults={"rule": scope.stored, "key": scope.key, "evidence": pattern.evidence, **known},
    )
    return episode


def _cooling_actor(job: Job, pattern: Pattern, empties_at: datetime) -> Actor:
    """A pattern that was over before its import also cools as an import, and notifies nobody."""
    actor = Actor.system(job.project_id)
    is_history = job.payload["is_imported"] and empties_at <= pattern.detected_at
    return replace(actor, via=Via.IMPORT) if is_history else actor
