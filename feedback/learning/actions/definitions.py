"""Saving and removing the policy on signals. A change applies to signals captured after it."""

from feedback.client.dialects.schemas import check_schema
from feedback.client.documents import same
from feedback.client.errors import Conflict, Invalid
from feedback.client.wire.base import Wire
from feedback.domain.actors import Actor, Permission
from feedback.domain.signals import BUILT_IN_ACTIONS, SignalAction, SignalRule
from feedback.learning.actions import patterns
from feedback.learning.models import Definition, Episode
from feedback.learning.policy import (
    SETTINGS_NAME,
    ArtifactType,
    CheckedName,
    LearningSettings,
    Vocabulary,
    find_definition,
)
from feedback.learning.projections import built_in
from feedback.log.writing import Log, writing

#: The limit for each kind. Every capture reads the definitions.
_MOST_DEFINITIONS = 100


def save_rule(rule_id: str, rule: SignalRule, *, actor: Actor) -> Definition:
    """Create a signal rule, or replace it with its next version."""
    actor.require(Permission.MANAGE)
    known = [*BUILT_IN_ACTIONS, *sorted(Vocabulary.of(actor.project_id).actions)]
    if rule.applies_when.action not in {None, *known}:
        raise Invalid.field("applies_when.action", f"must be one of {', '.join(known)}")
    return _save(Definition.Kind.RULE, rule_id, rule, actor)


def save_action(name: str, action: SignalAction, *, actor: Actor) -> Definition:
    actor.require(Permission.MANAGE)
    if name in BUILT_IN_ACTIONS:
        raise Invalid.field("name", "is that of a built-in action, which cannot be changed")
    if action.payload_schema is not None:
        check_schema(action.payload_schema, "payload_schema")
    return _save(Definition.Kind.ACTION, name, action, actor)


def save_artifact_type(name: str, artifact_type: ArtifactType, *, actor: Actor) -> Definition:
    actor.require(Permission.MANAGE)
    return _save(Definition.Kind.ARTIFACT_TYPE, name, artifact_type, actor)


def save_settings(settings: LearningSettings, *, actor: Actor) -> Definition:
    actor.require(Permission.MANAGE)
    return _save(Definition.Kind.SETTINGS, SETTINGS_NAME, settings, actor)


def remove_definition(kind: Definition.Kind, name: str, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        definition = find_definition(kind, name, actor=actor)
        definition.is_removed = True
        _store(log, "removed", definition)


def _save(kind: Definition.Kind, name: str, given: Wire, actor: Actor) -> Definition:
    CheckedName.from_input({"name": name})
    body = given.model_dump(mode="json")
    with writing(actor) as log:
        of_kind = Definition.objects.filter(project=actor.project_id, kind=kind)
        if of_kind.filter(is_removed=False).exclude(name=name).count() >= _MOST_DEFINITIONS:
            raise Conflict(f"A project holds at most {_MOST_DEFINITIONS} {kind.label}s.")
        definition = of_kind.filter(name=name).first() or Definition(
            project_id=actor.project_id, kind=kind.value, name=name
        )
        if definition.is_removed or not same(definition.body, body):
            definition.body, definition.is_removed = body, False
            definition.version += 1
            _store(log, "saved", definition)
    return definition


def _store(log: Log, happened: str, definition: Definition) -> None:
    definition.save()
    facts = {name: getattr(definition, name) for name in ("id", "kind", "version", "is_removed")}
    content = {"name": definition.name, "body": definition.body}
    log.append(f"{definition.kind}.{happened}", about=definition.id, facts=facts, content=content)
    if definition.kind == Definition.Kind.RULE:
        Episode.objects.filter(rule=definition).delete()
        patterns.recheck_patterns(
            patterns.active_patterns(log.actor.project_id).filter(rule_id=definition.name)
        )
    elif definition.kind == Definition.Kind.SETTINGS:
        built_in.keep_watched(log.actor.project_id, definition.body["watch_list"])
