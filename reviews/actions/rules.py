"""Saving and removing queue rules and auto rules. They apply to what is filed or edited later."""

from feedback.client.documents import same
from feedback.client.errors import Conflict, Invalid
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import Log, writing
from reviews.actions.naming import existing_queue
from reviews.domain.rules import AutoRule, QueueRule
from reviews.models import Rule
from reviews.policy.queries import ValidName, find_rule

#: Of each kind. They run while the project's lock is held.
MOST_RULES = 100


def save_rule(name: str, definition: QueueRule | AutoRule, *, actor: Actor) -> Rule:
    """Create a rule, or replace the one of its kind that has this name."""
    actor.require(Permission.MANAGE)
    ValidName.from_input({"name": name})
    kind = Rule.Kind.QUEUE if isinstance(definition, QueueRule) else Rule.Kind.AUTO
    with writing(actor) as log:
        stored = definition.model_dump(mode="json") | {"queue": _queue_of(log, definition)}
        rules = Rule.objects.of(actor.project_id).filter(kind=kind)
        rule = rules.filter(name=name).first()
        if rule is None and rules.count() >= MOST_RULES:
            raise Conflict(f"A project holds at most {MOST_RULES} {kind.label}s.")
        rule = rule or Rule(project_id=actor.project_id, kind=kind.value, name=name)
        if not same(rule.definition, stored):
            rule.definition = stored
            _save(log, "saved", rule)
    return rule


def _queue_of(log: Log, definition: QueueRule | AutoRule) -> str | None:
    """As the queue itself spells it."""
    if definition.queue is None:
        return None
    queue = existing_queue(log, definition.queue)
    approves = isinstance(definition, AutoRule) and definition.decision == "approve"
    if approves and queue.rules.approvals_required > 1:
        raise Invalid.field("queue", "needs more than one person, so no rule can approve in it")
    return queue.name


def remove_rule(kind: Rule.Kind, name: str, *, actor: Actor) -> None:
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        rule = find_rule(kind, name, actor=actor)
        rule.is_removed = True
        _save(log, "removed", rule)


def _save(log: Log, happened: str, rule: Rule) -> None:
    rule.save()
    facts = {"id": rule.id, "kind": rule.kind, "is_removed": rule.is_removed}
    content = {"name": rule.name, "definition": rule.definition}
    log.append(f"{rule.kind}_rule.{happened}", about=rule.id, facts=facts, content=content)
