"""Taking signals out of every count, when they are retracted or erased."""

from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from feedback.client.errors import Conflict, IllegalMove
from feedback.client.wire.events import FeedbackStatus
from feedback.domain.actors import Actor, Permission, Via
from feedback.learning.actions import patterns
from feedback.learning.actions.episodes import Episodes
from feedback.learning.entries import RETRACTED
from feedback.learning.models import Generation, Pattern, Signal
from feedback.learning.projections import built_in, custom
from feedback.learning.projections.tallies import for_tallying
from feedback.learning.queries.signals import find_signal
from feedback.learning.windows import Rules
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.models import Event


def retract_signal(signal_id: UUID, *, actor: Actor) -> Signal:
    """Take a signal out of every count, and put nothing in its place. A repeat changes nothing."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        signal = find_signal(signal_id, actor=actor)
        if signal.is_corrected:
            raise Conflict("This signal has been corrected meanwhile, and no longer counts.")
        retract(log, signal.id, by=signal.id, generation=Generation.of(actor.project_id))
    return signal


def retract(log: Log, signal_id: UUID, *, by: UUID, generation: Generation) -> None:
    """One that has been retracted or erased already is left as it is."""
    if signal := for_tallying(Signal.objects.filter(pk=signal_id, is_counted=True)).first():
        retracted = supersede(log, signal, by=by, generation=generation)
        leave_episodes(log, retracted, Rules(signal.project_id))


def supersede(log: Log, signal: Signal, *, by: UUID, generation: Generation) -> list[Signal]:
    """Returns the signal if it counted until now, for `leave_episodes`.

    One that did not still learns what took its place, so that the next correction finds that.
    """
    Signal.objects.filter(pk=signal.pk).update(is_counted=False, retracted_by=by)
    facts = {"signal_id": signal.id, "feedback_id": signal.event_id, "retracted_by": by}
    log.append(RETRACTED, about=signal.event_id, facts=facts)
    if not signal.is_counted:
        return []
    built_in.subtract([signal], generation)
    custom.start_over(log)
    # An import gives each event the status that its file says.
    if signal.is_its_own_event and log.actor.via is not Via.IMPORT:
        close_retracted(log, signal.event)
    return [signal]


def close_retracted(log: Log, event: Event) -> None:
    """Nobody need act on it now. One that is closed, or that the policy keeps open, stays so."""
    with suppress(IllegalMove):
        advance(log, event, FeedbackStatus.CANCELLED)


def leave_episodes(log: Log, signals: Sequence[Signal], rules: Rules) -> None:
    for signal in signals:
        for scope in rules.scopes_of(signal).values():
            if scope.rule.counts(signal.kind, signal.polarity):
                Episodes(log, scope).remove(signal.occurred_at)


def erase(log: Log, erasing: ErasureStep) -> None:
    doomed = Signal.objects.filter(event__in=erasing.events, is_erased=False)
    signals = list(for_tallying(doomed))
    if not signals:
        return
    doomed.update(is_counted=False)
    rules, counted = Rules(log.actor.project_id), [each for each in signals if each.is_counted]
    built_in.subtract(counted, rules.generation)
    built_in.drop_stale(rules.generation)
    ended = []
    for pattern in Pattern.objects.filter(event__in=erasing.events, cooled_at=None):
        patterns.cool(log, pattern, Pattern.Cause.ERASED)
        if scope := rules.scope_behind(pattern):
            ended.append((pattern, scope))
    leave_episodes(log, counted, rules)
    for pattern, scope in ended:
        Episodes(log, scope).go_on_without(pattern)
    custom.start_over(log, forget=True)
