"""Storing signals under the project's lock: inference, patterns, retraction and projections."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from feedback.domain.signal_rules import SignalRule, infer
from feedback.learning import entries
from feedback.learning.actions import patterns, removing
from feedback.learning.drafts import Draft
from feedback.learning.models import Definition, Generation, Signal
from feedback.learning.projections import built_in, custom
from feedback.learning.windows import Scope, scope_of
from feedback.log.statements import ID, insert_all, prepared
from feedback.log.writing import Log


def record(log: Log, drafts: Iterable[Draft]) -> None:
    """Their events are stored already. Many at once give what they would one after another."""
    recorder = _Recorder(log)
    for each in drafts:
        recorder.add(each)
    recorder.store()
    custom.call_for_folding(log)


@prepared(ID)
def _rules_of(project_id: UUID) -> QuerySet[Definition]:
    return Definition.objects.of(project_id).filter(kind=Definition.Kind.RULE)


class _Recorder:
    """Holds rows back to store them together, until something has to read them."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._generation = Generation.of(log.actor.project_id)
        stored = _rules_of(log.actor.project_id)
        self._stored = {each.name: each for each in stored if each.body["active"]}
        self._rules = {name: SignalRule.from_reply(r.body) for name, r in self._stored.items()}
        self._held: list[Signal] = []

    def add(self, draft: Draft) -> None:
        log, signal = self._log, draft.signal
        signal.created_at, signal.occurred_at = log.now, signal.occurred_at or log.now
        rules = {n: r for n, r in self._rules.items() if r.applies_when.matches(signal.kind)}
        if rules or signal.correction_of:
            self.store()
        if signal.correction_of:
            removing.retract(log, signal.correction_of, by=signal.id, generation=self._generation)
        met = self._met(signal, rules)
        inferred = infer(draft.meaning, rules, met)
        signal.inference, signal.rule_id = inferred.inference.value, inferred.rule_id
        signal.rule_version = self._stored[inferred.rule_id].version if inferred.rule_id else 0
        signal.position = log.append(
            entries.CAPTURED,
            about=signal.event_id,
            facts=entries.facts_of(signal),
            content=entries.content_of(signal),
        ).position
        for name in sorted(met):
            patterns.notice(log, signal, self._stored[name], rules[name], met[name])
        self._held.append(signal)

    def _met(self, signal: Signal, rules: dict[str, SignalRule]) -> dict[str, Scope]:
        met = {}
        for name, rule in rules.items():
            scope = Scope(self._generation, rule, scope_of(rule, signal))
            others = rule.threshold - 1
            if scope.count(signal.occurred_at, up_to=others) == others:
                met[name] = scope
        return met

    def store(self) -> None:
        insert_all(self._held)
        built_in.add(self._held, self._generation.shown)
        self._held = []
