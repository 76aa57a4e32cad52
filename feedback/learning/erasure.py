"""Taking erased events out of all that was learned from them."""

from feedback.learning.actions import patterns
from feedback.learning.actions.patterns import Episodes
from feedback.learning.actions.signals import leave_episodes
from feedback.learning.models import Failure, Pattern, Signal
from feedback.learning.projections import built_in, custom
from feedback.learning.projections.built_in import for_tallying
from feedback.learning.windows import Rules
from feedback.log.writing import Log
from feedback.records.erasure.hooks import ErasureStep


def erase_signals(log: Log, step: ErasureStep) -> None:
    doomed = Signal.objects.filter(event__in=step.events, is_erased=False)
    signals = list(for_tallying(doomed))
    if not signals:
        return
    doomed.update(is_counted=False)
    rules, counted = Rules(log.actor.project_id), [each for each in signals if each.is_counted]
    built_in.subtract(counted, rules.generation)
    built_in.drop_stale(rules.generation)
    ended = []
    for pattern in Pattern.objects.filter(event__in=step.events, cooled_at=None):
        patterns.cool(log, pattern, Pattern.Cause.ERASED)
        if scope := rules.scope_behind(pattern):
            ended.append((pattern, scope))
    leave_episodes(log, counted, rules)
    for pattern, scope in ended:
        Episodes(log, scope).replace_erased_pattern(pattern)
    custom.start_over(log, forget=True)


def erase_failures(log: Log, step: ErasureStep) -> None:
    Failure.objects.filter(event__in=step.events).delete()
