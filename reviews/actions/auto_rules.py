"""Running auto rules on a request, in the transaction that files it."""

from collections.abc import Sequence

from django.db.models import Max

from feedback.client.dialects import outcome_of
from feedback.client.wire.requests import Ballot
from feedback.domain.actors import Actor
from feedback.log.writing import Log
from reviews.actions.closing import close
from reviews.actions.recording import Vote, record_vote
from reviews.actions.signals import draft_signals
from reviews.domain.conditions import Call
from reviews.domain.rules import AutoRule, Case, Effect, effect_of, matching_rules, takes_approval
from reviews.models import Match, Queue, Request, Rule
from reviews.policy.queries import rules_in_order


def apply_auto_rules(
    log: Log, request: Request, calls: Sequence[Call], touched: Sequence[Queue]
) -> None:
    stored = {rule.name: rule for rule in rules_in_order(request.project_id, Rule.Kind.AUTO)}
    rules = {name: AutoRule.from_reply(rule.definition) for name, rule in stored.items()}
    case = Case(calls, {q.name: q.rules for q in touched}, takes_approval(request.form))
    for name in matching_rules(rules, case):
        with log.acting_as(Actor.rule(request.project_id, stored[name].id)):
            if _note_match(log, request, stored[name], rules[name]) is Effect.DECIDED:
                _decide(log, request, rules[name])


def _note_match(log: Log, request: Request, stored: Rule, rule: AutoRule) -> Effect:
    number = stored.matches.aggregate(last=Max("number", default=0))["last"] + 1
    effect = effect_of(rule, match_number=number)
    columns = {
        "request_id": request.id,
        "rule_id": stored.id,
        "basis": stored.basis,
        "number": number,
        "verdict": rule.decision,
        "effect": effect.value,
    }
    match = Match.objects.create(**columns)
    log.append("request.matched", about=request.event_id, facts={"id": match.id, **columns})
    return effect


def _decide(log: Log, request: Request, rule: AutoRule) -> None:
    said = {"comment": rule.comment} if rule.comment else {}
    ballot = Ballot.from_input({"digest": request.digest, "decision": rule.decision, **said})
    actions = request.form.read(ballot)
    record_vote(log, request, Vote(request.latest_revision(), actions, rule.comment))
    signals = draft_signals(request, actions, by_a_person=False)
    close(log, request, outcome_of(actions), actions=actions, signals=signals)
