"""Signals, what is learned from them, and the policy on them."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, reply
from feedback.client.wire import signals as wire
from feedback.client.wire.base import Page, PageQuery, Wire
from feedback.domain.classifier import SignalAction
from feedback.domain.signal_rules import SignalRule
from feedback.learning import actions, policy
from feedback.learning.models import Definition
from feedback.learning.policy import ArtifactType, LearningSettings
from feedback.learning.queries import insights, signals, states
from feedback.learning.queries.paging import page_by_offset

router = Router(tags=["Learning"])


@router.post("/signals", response={201: wire.CapturedSignal, 200: wire.CapturedSignal})
def capture_signal(request: ApiRequest, body: wire.SignalSubmission) -> HttpResponse:
    """Record a reaction. A repeated `idempotency_key` answers 200 with the first signal."""
    signal, created = actions.capture_signal(body, actor=request.auth)
    return reply(signal.as_wire(), status=201 if created else 200)


@router.get("/signals", response=Page[wire.CapturedSignal])
def list_signals(request: ApiRequest, query: Query[wire.SignalQuery]) -> HttpResponse:
    return reply(signals.search_signals(query, actor=request.auth))


@router.get("/signals/{uuid:signal_id}", response=wire.CapturedSignal)
def get_signal(request: ApiRequest, signal_id: UUID) -> HttpResponse:
    return reply(signals.find_signal(signal_id, actor=request.auth).as_wire())


@router.get("/insights/approval-rates", response=Page[wire.ApprovalRate])
def list_approval_rates(request: ApiRequest, query: Query[wire.RateQuery]) -> HttpResponse:
    """Of people's decisions, for each producer and task type."""
    return reply(insights.approval_rates(query, actor=request.auth))


@router.get("/insights/examples", response=Page[wire.Example])
def list_examples(request: ApiRequest, query: Query[wire.ExampleQuery]) -> HttpResponse:
    """The newest 50 distinct whitelisted artifacts."""
    return reply(insights.examples(query, actor=request.auth))


@router.get("/insights/phrases", response=Page[wire.Phrase])
def list_phrases(request: ApiRequest, query: Query[wire.PhraseQuery]) -> HttpResponse:
    """What editors keep removing."""
    return reply(insights.phrases(query, actor=request.auth))


@router.get("/insights/patterns", response=Page[wire.DetectedPattern])
def list_patterns(request: ApiRequest, query: Query[wire.PatternQuery]) -> HttpResponse:
    """Scopes that crossed a signal rule's threshold."""
    return reply(signals.search_patterns(query, actor=request.auth))


@router.get("/projections", response=Page[wire.ProjectionStatus])
def list_projections(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
    """Those that `FEEDBACK_PROJECTIONS` names."""
    return reply(page_by_offset(states.statuses(actor=request.auth), query, list))


@router.get("/projections/{path:name}", response=Page[wire.ProjectedState])
def list_states(request: ApiRequest, name: str, query: Query[wire.StateQuery]) -> HttpResponse:
    return reply(states.states(name, query, actor=request.auth))


class VersionedRule(SignalRule):
    id: str
    version: int


class NamedAction(SignalAction):
    name: str


class NamedArtifactType(ArtifactType):
    name: str


def _shown(shape: type[Wire], definition: Definition) -> Wire:
    names = {"id": definition.name, "name": definition.name, "version": definition.version}
    return shape.from_reply(definition.body | names)


@router.put("/rules/{path:name}", response=VersionedRule)
def save_signal_rule(request: ApiRequest, name: str, body: SignalRule) -> HttpResponse:
    """Create a signal rule with this id, or replace it with its next version."""
    return reply(_shown(VersionedRule, actions.save_rule(name, body, actor=request.auth)))


@router.put("/signal-actions/{path:name}", response=NamedAction)
def save_signal_action(request: ApiRequest, name: str, body: SignalAction) -> HttpResponse:
    """Add an action of the project's own, or replace it."""
    return reply(_shown(NamedAction, actions.save_action(name, body, actor=request.auth)))


@router.put("/artifact-types/{path:name}", response=NamedArtifactType)
def save_artifact_type(
    request: ApiRequest, name: str, body: ArtifactType | None = None
) -> HttpResponse:
    saved = actions.save_artifact_type(name, body or ArtifactType(), actor=request.auth)
    return reply(_shown(NamedArtifactType, saved))


@router.get("/learning-settings", response=LearningSettings)
def get_learning_settings(request: ApiRequest) -> HttpResponse:
    return reply(policy.settings_of(request.auth))


@router.put("/learning-settings", response=LearningSettings)
def save_learning_settings(request: ApiRequest, body: LearningSettings) -> HttpResponse:
    """A field that is left out returns to its default."""
    return reply(_shown(LearningSettings, actions.save_settings(body, actor=request.auth)))


def _add_definition_routes(path: str, kind: Definition.Kind, shape: type[Wire]) -> None:
    def named(operation_id: str) -> dict[str, Any]:
        return {"operation_id": operation_id, "summary": operation_id.replace("_", " ").title()}

    @router.get(path, response=Page[shape], **named(f"list_{kind}s"))  # type: ignore[valid-type]
    def list_all(request: ApiRequest, query: Query[PageQuery]) -> HttpResponse:
        found = [_shown(shape, each) for each in policy.definitions_of(kind, actor=request.auth)]
        return reply(page_by_offset(found, query, list))

    @router.get(f"{path}/{{path:name}}", response=shape, **named(f"get_{kind}"))
    def get(request: ApiRequest, name: str) -> HttpResponse:
        return reply(_shown(shape, policy.find_definition(kind, name, actor=request.auth)))

    @router.delete(f"{path}/{{path:name}}", response={204: None}, **named(f"remove_{kind}"))
    def remove(request: ApiRequest, name: str) -> HttpResponse:
        actions.remove_definition(kind, name, actor=request.auth)
        return HttpResponse(status=204)


_add_definition_routes("/rules", Definition.Kind.RULE, VersionedRule)
_add_definition_routes("/signal-actions", Definition.Kind.ACTION, NamedAction)
_add_definition_routes("/artifact-types", Definition.Kind.ARTIFACT_TYPE, NamedArtifactType)
