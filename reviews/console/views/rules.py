"""Settings: queue rules and auto rules."""

import re
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from feedback.access.settings_forms import removing
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.client.wire.requests import DEFAULT_QUEUE
from feedback.domain.actors import Permission
from reviews.actions import remove_rule, save_rule
from reviews.console.display.policy import line_of
from reviews.console.forms.conditions import OPERATORS, Row
from reviews.console.forms.rules import FORMS, RuleForm
from reviews.domain.auto_rules import AutoRule
from reviews.models import Rule
from reviews.policy.backtests import Backtest, backtest
from reviews.policy.queries import disagreements_with, queues_of, results_of, rules_of

_DISAGREEMENTS_SHOWN = 10
_CURSOR = re.compile("[0-9]{1,18}")


@require_safe
@members_only
def rules(visit: Visit) -> HttpResponse:
    lines = {
        f"{kind}_rules": [line_of(rule) for rule in rules_of(kind, actor=visit.actor)]
        for kind in Rule.Kind
    }
    return render(visit, "policy/rules.html", lines)


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def new(visit: Visit, kind: Rule.Kind) -> HttpResponse:
    return _edit(visit, kind, None)


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def edit(visit: Visit, rule_id: UUID) -> HttpResponse:
    rule = _find(visit, rule_id)
    return _edit(visit, Rule.Kind(rule.kind), rule)


@require_POST
@members_only
def remove(visit: Visit, rule_id: UUID) -> HttpResponse:
    rule = _find(visit, rule_id)
    with removing(lambda: _reopened(visit, rule), visit, "rule", rule_id):
        remove_rule(Rule.Kind(rule.kind), rule.name, actor=visit.actor)
    messages.success(visit, f"The rule “{rule.name}” is removed.")
    return redirect("rules")


def _find(visit: Visit, rule_id: UUID) -> Rule:
    visit.actor.require(Permission.AUDIT)
    return get_object_or_404(Rule.objects.of(visit.actor.project_id), pk=rule_id)


def _reopened(visit: Visit, rule: Rule) -> RuleForm:
    return FORMS[rule.kind](None, rule=_find(visit, rule.id), queues=[])


def _edit(visit: Visit, kind: Rule.Kind, rule: Rule | None) -> HttpResponse:
    queues = sorted({DEFAULT_QUEUE, *queues_of(visit.actor).values_list("name", flat=True)})
    form = FORMS[kind](visit.POST or None, rule=rule, queues=queues)
    is_trying = kind == Rule.Kind.AUTO and "backtest" in (visit.POST or visit.GET)
    is_saving = form.is_bound and not is_trying and "more" not in visit.POST
    tried = _try(visit, form, rule) if is_trying else None
    if is_saving and form.is_valid():
        visit.actor.require(Permission.MANAGE)
        name = rule.name if rule else form.cleaned_data["name"]
        namesakes = Rule.objects.of(visit.actor.project_id).filter(kind=kind, name=name)
        with (
            form.changing(lambda: _reopened(visit, rule))
            if rule
            else form.creating(kind.label, namesakes)
        ):
            saved = save_rule(name, form.definition(), actor=visit.actor)
            messages.success(visit, f"The rule “{saved.name}” is saved.")
            return redirect("rules")
    failed = is_saving or (is_trying and form.is_bound and tried is None)
    if not failed:
        form.errors.clear()
    has_results = rule is not None and kind == Rule.Kind.AUTO
    context = {
        "kind": kind,
        "rule": rule,
        "form": form,
        "failed": failed,
        "is_trying": is_trying,
        "backtest": tried,
        "is_further_back": _cursor(visit) is not None,
        "rows": [*form.rows, Row()] if form.rows else [Row(), Row()],
        "operators": OPERATORS,
        "results": rule and has_results and results_of(rule),
        "disagreements": rule and has_results and disagreements_with(rule)[:_DISAGREEMENTS_SHOWN],
    }
    return render(visit, "policy/rule.html", context, status=Invalid.status if failed else 200)


def _try(visit: Visit, form: RuleForm, rule: Rule | None) -> Backtest | None:
    """The rule as the form has it or, from a link, as it is stored."""

    def run(definition: object) -> Backtest:
        replaces, on_trial = rule.name if rule else None, AutoRule.from_reply(definition)
        return backtest(on_trial, replaces=replaces, cursor=_cursor(visit), actor=visit.actor)

    if not form.is_bound:
        return run(rule.definition) if rule else None
    form.fields["name"].required = False
    if form.is_valid():
        with form.showing_refusals():
            return run(form.definition())
    return None


def _cursor(visit: Visit) -> int | None:
    given = (visit.POST or visit.GET).get("backtest", "")
    return int(given) if _CURSOR.fullmatch(given) else None
