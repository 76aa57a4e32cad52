"""Reading provenance. `why_of` and `timeline_of` feed the partials in `templates/provenance`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, UUIDField, Value

from feedback.client.documents import to_json
from feedback.client.errors import NotFound
from feedback.client.wire.provenance import ProvenanceRun, RecordKind
from feedback.domain.actors import Actor, Permission
from feedback.provenance.explanations import (
    AgentDecision,
    Evidence,
    TimelineRun,
    cited_by,
    decision_from,
    evidence_from,
    timeline_run,
)
from feedback.provenance.models import Conversation, Record, Run
from feedback.records import tombstones
from feedback.records.models import Event
from feedback.records.threads import RunPlace
from feedback.records.visibility import events_visible_to, refusal, visible_to

_MOST_RUNS = 20
_MOST_EVIDENCE = 100


@dataclass(frozen=True)
class Timeline:
    runs: list[TimelineRun]
    #: The thread has more runs than are shown.
    is_cut: bool = False

    def __bool__(self) -> bool:
        return bool(self.runs)


@dataclass(frozen=True)
class Why:
    decision: AgentDecision | None = None
    evidence: list[Evidence] = field(default_factory=list)
    messages: list[dict[str, Any]] = field(default_factory=list)
    #: The run that the event came from, with the runs that it continues or that continue it.
    timeline: Timeline = field(default_factory=lambda: Timeline([]))
    run: Run | None = None
    #: The event names a decision whose record has not arrived. `summary` is shown in its place.
    is_awaited: bool = False
    summary: str = ""
    #: The event's run has been erased, or the run that it continues has.
    lacks_a_run: bool = False
    #: When the thread's earlier messages were erased, if that was before the event was filed.
    messages_erased_at: datetime | None = None


def runs_of(actor: Actor) -> QuerySet[Run]:
    runs = Run.objects.filter(project=actor.project_id)
    if actor.is_key:
        return runs.alias(queue_id=Value(None, UUIDField())).filter(visible_to(actor))
    if not (visible := events_visible_to(actor)):
        return runs
    # A run is hidden if any event on its thread is. Runs hold what the thread's requests ask about,
    # and later runs repeat the earlier ones.
    hidden = Event.objects.filter(project=actor.project_id).exclude(visible)
    return runs.filter(
        ~Exists(hidden.filter(thread_id=OuterRef("thread_id"))),
        ~Exists(hidden.filter(run_id=OuterRef("run_id"))),
        ~Exists(hidden.filter(cited_run_id=OuterRef("run_id"))),
    )


def why_of(event: Event, *, actor: Actor) -> Why | None:
    """What an actor may know of why an agent filed an event, or None if that is nothing."""
    if event.erased_at is not None:
        return None
    reference = event.provenance or {}
    messages = messages_of(event)
    run = next(filter(None, (_any_run(event.project_id, name) for name in event.runs)), None)
    is_open = run is not None and runs_of(actor).filter(pk=run.pk).exists()
    erased_at = _when_earlier_messages_were_erased(event)
    # A request's reviewer may see its reasons, even if the rest of its thread is hidden.
    if run is None or run.is_erased or not (is_open or (event.is_request and reference)):
        is_awaited = run is None and "decision_id" in reference
        summary = reference.get("summary", "")
        known = Why(
            messages=messages,
            is_awaited=is_awaited,
            summary=summary,
            lacks_a_run=run is not None and run.is_erased,
            messages_erased_at=erased_at,
        )
        return None if known == Why() else known
    decision, evidence = reasons_of(event, run)
    chain = linked_runs(run, most=_MOST_RUNS // 2) if is_open else []
    return Why(
        decision=decision_from(decision, evidence) if decision else None,
        evidence=[evidence_from(number, record) for number, record in enumerate(evidence, 1)],
        messages=messages,
        timeline=Timeline([*map(timeline_run, chain)], is_cut=_goes_on_beyond(chain)),
        run=run,
        is_awaited=decision is None and "decision_id" in reference,
        summary=reference.get("summary", ""),
        lacks_a_run=bool(chain) and _continues_an_erased_run(chain[0]),
        messages_erased_at=erased_at,
    )


def reasons_of(event: Event, run: Run) -> tuple[Record | None, list[Record]]:
    """The decision and the evidence behind an event that came from this run."""
    reference = event.provenance or {}
    decision = _decision(run, reference)
    return decision, _evidence(run, decision, reference)


def _when_earlier_messages_were_erased(event: Event) -> datetime | None:
    if not event.is_request or event.interrupt_id is None:
        return None
    at = tombstones.erased_at(
        event.project_id, (tombstones.TombstoneKind.CONVERSATION, event.thread_id)
    )
    return at if at is not None and at < event.created_at else None


def _continues_an_erased_run(run: Run) -> bool:
    earlier = run.continuation_of and _any_run(run.project_id, run.continuation_of)
    return bool(earlier and earlier.is_erased)


def timeline_of(thread_id: str, *, graph_id: str | None = None, actor: Actor) -> Timeline:
    """A thread's latest runs, oldest first. The timeline is false if there are none."""
    runs = runs_of(actor).filter(thread_id=thread_id)
    if graph_id is not None:
        runs = runs.filter(graph_id=graph_id)
    latest = list(runs.order_by("-started_at")[: _MOST_RUNS + 1])
    return Timeline(
        [*map(timeline_run, latest[:_MOST_RUNS][::-1])], is_cut=len(latest) > _MOST_RUNS
    )


def run_ids_on(project_id: UUID, thread_id: str) -> QuerySet[Run, tuple[str | None]]:
    return Run.objects.filter(project=project_id, thread_id=thread_id).values_list("run_id")


def places_of(project_id: UUID, run_ids: Iterable[str]) -> dict[str, RunPlace]:
    runs = Run.objects.in_bulk([Run.id_for(project_id, name) for name in run_ids]).values()
    return {r.run_id: RunPlace(r.thread_id, r.continuation_of) for r in runs if r.run_id}


def messages_of(event: Event) -> list[dict[str, Any]]:
    kept = Conversation.objects.filter(event=event).first()
    return list(kept.messages) if kept else []


def linked_runs(run: Run, *, most: int) -> list[Run]:
    """A run and the runs within `most` resumes of it, oldest first."""
    found, edge = {run.pk: run}, [run]
    same_thread = Run.objects.filter(
        project=run.project_id, graph_id=run.graph_id, thread_id=run.thread_id
    )
    for _ in range(most):
        edge = list(same_thread.filter(_linked_to(edge)).exclude(pk__in=found)[:most])
        found |= {each.pk: each for each in edge}
        if not edge or len(found) > 2 * most:
            break
    return sorted(found.values(), key=lambda each: each.started_at)


def _find_run(project_id: UUID, run_id: str) -> Run:
    run = _any_run(project_id, to_json(run_id))
    if run is None or run.is_erased:
        raise NotFound("There is no such run.")
    return run


def read_run(run_id: str, *, actor: Actor) -> ProvenanceRun:
    actor.require(Permission.READ)
    run = _find_run(actor.project_id, run_id)
    runs = runs_of(actor)
    if not runs.filter(pk=run.pk).exists():
        raise refusal(actor, "run", run.graph_id, reading=True)
    following = runs.filter(continuation_of=run.run_id)
    further = {
        "continued_by": list(following.order_by("started_at").values_list("run_id", flat=True)),
        "records": list(run.records.order_by("occurred_at", "id").values("kind", "body")),
    }
    as_stored = ProvenanceRun.model_fields.keys() - further.keys()
    return ProvenanceRun.from_reply(further | {name: getattr(run, name) for name in as_stored})


def _any_run(project_id: UUID, run_id: str) -> Run | None:
    return Run.objects.filter(pk=Run.id_for(project_id, run_id)).first()


def _linked_to(runs: list[Run]) -> Q:
    earlier = [Run.id_for(r.project_id, r.continuation_of) for r in runs if r.continuation_of]
    return Q(pk__in=earlier, is_erased=False) | Q(continuation_of__in=[r.run_id for r in runs])


def _goes_on_beyond(chain: list[Run]) -> bool:
    if len(chain) <= _MOST_RUNS // 2:
        return False
    others = Run.objects.filter(project=chain[0].project_id).exclude(pk__in=[r.pk for r in chain])
    return others.filter(_linked_to(chain)).exists()


def _decision(run: Run, reference: dict[str, Any]) -> Record | None:
    """Falls back to the run's last decision, unless the reference was made within the run.

    Such a reference has an `execution_id`, and is exact even when it names no decision.
    """
    decisions = run.records.filter(kind=RecordKind.DECISION)
    if "decision_id" in reference:
        return decisions.filter(record_id=reference["decision_id"]).first()
    return None if "execution_id" in reference else decisions.order_by("occurred_at").last()


def _evidence(run: Run, decision: Record | None, reference: dict[str, Any]) -> list[Record]:
    cited = (cited_by(decision) if decision else []) or reference.get("evidence_ids", [])
    evidence = Record.objects.filter(kind=RecordKind.EVIDENCE)
    if not cited:
        own = evidence.filter(run=run).order_by("occurred_at")
        return [] if "execution_id" in reference else list(own[:_MOST_EVIDENCE])
    # A decision may rest on what an earlier run of its thread found.
    thread = Run.objects.filter(
        project=run.project_id, graph_id=run.graph_id, thread_id=run.thread_id
    )
    runs = thread if run.thread_id else [run]
    # The database may refuse a NUL character, and no record's id has one.
    wanted = [each for each in cited[:_MOST_EVIDENCE] if "\0" not in each]
    found = {each.record_id: each for each in evidence.filter(run__in=runs, record_id__in=wanted)}
    return [found[each] for each in wanted if each in found]
