"""Drafting a signal, storing it under the project's lock, and retracting it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any
from uuid import UUID

from feedback.client.errors import Conflict, IllegalMove
from feedback.client.wire.events import FeedbackStatus
from feedback.db.statements import insert_all
from feedback.domain.actors import Actor, Permission, Via
from feedback.domain.edits import holds_phrase, label_edit, removed_phrases, text_of
from feedback.domain.signals import EDIT, SignalAction, infer
from feedback.learning import entries
from feedback.learning.actions.patterns import Episodes
from feedback.learning.entries import RETRACTED
from feedback.learning.models import Generation, Signal
from feedback.learning.models.signals import kind_id
from feedback.learning.policy import LearningSettings
from feedback.learning.projections import built_in, custom
from feedback.learning.projections.built_in import for_tallying
from feedback.learning.queries.signals import find_signal, latest_in_place_of
from feedback.learning.windows import Rules, RuleScope
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from feedback.records.models import Event

#: The watch list is looked for in this many characters of a text.
_WATCHED_LENGTH = 20_000


@dataclass(frozen=True)
class SignalDraft:
    """An unsaved signal. It lacks only its position, its times and what the rules infer."""

    signal: Signal
    meaning: SignalAction
    #: An imported signal stays retracted, even if its correction is not in the file.
    retracted_by: UUID | None = None


def draft_signal(
    project_id: UUID, meaning: SignalAction, settings: LearningSettings, **columns: Any
) -> SignalDraft:
    """Does all the work that needs no lock. The `payload` in `columns` is already redacted."""
    signal = Signal(
        project_id=project_id,
        explicitness=meaning.explicitness.value,
        polarity=meaning.polarity.value,
        **columns,
    )
    signal.kind_id = kind_id(project_id, signal.kind)
    if signal.action == EDIT:
        _read_edit(signal, settings)
    return SignalDraft(signal, meaning)


def _read_edit(signal: Signal, settings: LearningSettings) -> None:
    original, corrected = (signal.payload.get(name, "") for name in ("original", "corrected"))
    signal.edit_figures = asdict(label_edit(original, corrected, settings.lexicon))
    signal.edit_labels = signal.edit_figures.pop("labels")
    signal.removed_phrases = removed_phrases(original, corrected)
    before, after = text_of(original)[:_WATCHED_LENGTH], text_of(corrected)
    signal.watched_phrases = [
        phrase
        for phrase in settings.watch_list
        if holds_phrase(before, phrase) and not holds_phrase(after, phrase)
    ]


def record(log: Log, drafts: Iterable[SignalDraft]) -> None:
    """Store signals whose events are already stored.

    A batch has the same effect as one at a time.
    """
    writer = _SignalWriter(log)
    for each in drafts:
        writer.add(each)
    writer.store()
    custom.queue_folding(log)


class _SignalWriter:
    """Buffers rows so as to insert them together, until a rule or a correction must read them."""

    def __init__(self, log: Log) -> None:
        self._log, self._rules = log, Rules(log.actor.project_id)
        self._held: list[Signal] = []

    def add(self, draft: SignalDraft) -> None:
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
        # This comes last, or a pattern would cool between a signal and its correction.
        leave_episodes(log, retracted, self._rules)

    def _retract_for(self, draft: SignalDraft) -> list[Signal]:
        signal = draft.signal
        if signal.correction_of is None:
            return []
        # A file may list the newest signal first. Then this one's correction is already stored.
        if draft.retracted_by and Signal.objects.filter(pk=draft.retracted_by).exists():
            return []
        earlier = latest_in_place_of(signal.correction_of, signal.project_id)
        # An imported signal may already be retracted, by this signal or by a later row.
        if earlier is None or earlier.is_corrected:
            return []
        return supersede(self._log, earlier, by=signal.id, generation=self._rules.generation)

    def _capture(self, draft: SignalDraft, scopes: dict[str, RuleScope], met: set[str]) -> None:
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


def _is_met_with(signal: Signal, scope: RuleScope) -> bool:
    """Whether the rule is met once this signal, which is not stored yet, is counted."""
    others = scope.rule.threshold - scope.rule.counts(signal.kind, signal.polarity)
    return scope.holds(others, scope.rule.window_start(signal.occurred_at), signal.occurred_at)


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
    """Does nothing to a signal that is already retracted or erased."""
    if signal := for_tallying(Signal.objects.filter(pk=signal_id, is_counted=True)).first():
        retracted = supersede(log, signal, by=by, generation=generation)
        leave_episodes(log, retracted, Rules(signal.project_id))


def supersede(log: Log, signal: Signal, *, by: UUID, generation: Generation) -> list[Signal]:
    """Mark a signal as retracted. If it counted until now, it is returned for `leave_episodes`.

    A signal that no longer counted is marked too, so that the next correction can follow the chain.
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
    """Cancel a retracted signal's event, unless it is closed or the policy keeps it open."""
    with suppress(IllegalMove):
        advance(log, event, FeedbackStatus.CANCELLED)


def leave_episodes(log: Log, signals: Sequence[Signal], rules: Rules) -> None:
    for signal in signals:
        for scope in rules.scopes_of(signal).values():
            if scope.rule.counts(signal.kind, signal.polarity):
                Episodes(log, scope).remove(signal.occurred_at)
