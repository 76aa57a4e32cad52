"""Storing signals under the project's lock: inference, patterns, retraction and projections."""

from collections.abc import Iterable

from feedback.db.statements import insert_all
from feedback.domain.signals import infer
from feedback.learning import entries
from feedback.learning.actions import removing
from feedback.learning.actions.episodes import Episodes
from feedback.learning.drafts import Draft
from feedback.learning.models import Signal
from feedback.learning.projections import built_in, custom
from feedback.learning.queries.corrections import latest_in_place_of
from feedback.learning.windows import Rules, Scope
from feedback.log.writing import Log


def record(log: Log, drafts: Iterable[Draft]) -> None:
    """Their events are stored already. Many at once give what they would one after another."""
    recorder = _Recorder(log)
    for each in drafts:
        recorder.add(each)
    recorder.store()
    custom.call_for_folding(log)


class _Recorder:
    """Holds rows back to store them together, until something has to read them."""

    def __init__(self, log: Log) -> None:
        self._log, self._rules = log, Rules(log.actor.project_id)
        self._held: list[Signal] = []

    def add(self, draft: Draft) -> None:
        log, signal = self._log, draft.signal
        signal.created_at, signal.occurred_at = log.now, signal.occurred_at or log.now
        scopes = self._rules.scopes_of(signal)
        if scopes or signal.correction_of:
            self.store()
        retracted = self._retract_for(draft)
        met = {name for name, scope in scopes.items() if _is_met_with(signal, scope)}
        self._capture(draft, scopes, met)
        if scopes or retracted:
            self.store()
        for name, scope in scopes.items():
            if scope.rule.counts(signal.kind, signal.polarity):
                Episodes(log, scope.including(signal.kind)).add(signal, is_met=name in met)
        # Only now, or a pattern would cool between a vote and the one that takes its place.
        removing.leave_episodes(log, retracted, self._rules)

    def _retract_for(self, draft: Draft) -> list[Signal]:
        signal = draft.signal
        if signal.correction_of is None:
            return []
        # A file may list the newest first, and then what stands is later than this one.
        if draft.retracted_by and Signal.objects.filter(pk=draft.retracted_by).exists():
            return []
        earlier = latest_in_place_of(signal.correction_of, signal.project_id)
        # An imported signal may come retracted already, by this one or by one still to come.
        if earlier is None or earlier.is_corrected:
            return []
        return removing.supersede(
            self._log, earlier, by=signal.id, generation=self._rules.generation
        )

    def _capture(self, draft: Draft, scopes: dict[str, Scope], met: set[str]) -> None:
        signal = draft.signal
        inferred = infer(draft.meaning, {name: scope.rule for name, scope in scopes.items()}, met)
        signal.inference, signal.rule_id = inferred.inference.value, inferred.rule_id
        signal.rule_version = scopes[inferred.rule_id].stored.version if inferred.rule_id else 0
        signal.position = self._log.append(
            entries.CAPTURED,
            about=signal.event_id,
            facts=entries.facts_of(signal),
            content=entries.content_of(signal),
        ).position
        self._held.append(signal)

    def store(self) -> None:
        insert_all(self._held)
        built_in.add(self._held, self._rules.generation.shown)
        self._held = []


def _is_met_with(signal: Signal, scope: Scope) -> bool:
    """The signal is not stored yet."""
    others = scope.rule.threshold - scope.rule.counts(signal.kind, signal.polarity)
    return scope.holds(others, scope.rule.window_start(signal.occurred_at), signal.occurred_at)
