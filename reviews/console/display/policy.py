"""Queues and rules in a line each."""

from collections.abc import Iterator
from dataclasses import dataclass

from reviews.console.forms.conditions import OPERATORS
from reviews.console.forms.durations import in_words
from reviews.domain.policy import Policy
from reviews.models import Rule
from reviews.policy.queries import Results, results_of
from reviews.presentation.text import json_text

_MOST_NAMED = 3


@dataclass(frozen=True)
class RuleLine:
    rule: Rule
    #: Path, operator, value, and whether the field may be absent.
    conditions: list[tuple[str, str, str, bool]]
    results: Results | None


def line_of(rule: Rule) -> RuleLine:
    conditions = [
        (
            each["path"],
            OPERATORS[each["operator"]],
            json_text(each["value"], indent=None),
            each.get("may_be_absent", False),
        )
        for each in rule.definition["conditions"]
    ]
    return RuleLine(rule, conditions, results_of(rule) if rule.kind == Rule.Kind.AUTO else None)


def traits_of(policy: Policy) -> Iterator[str]:
    yield _people(policy.reviewers) or "Any reviewer"
    if policy.exclude_requester:
        yield "never the requester"
    if policy.remind_after:
        yield f"reminder after {in_words(policy.remind_after)}"
    if policy.escalate_after:
        yield f"escalates after {in_words(policy.escalate_after)}"
    if policy.expires_in:
        yield f"expires after {in_words(policy.expires_in)}"
    if policy.allow_bulk:
        yield "bulk decisions"
    if policy.slack_channel:
        yield f"Slack {policy.slack_channel}"


def _people(emails: list[str]) -> str:
    return ", ".join(emails) if len(emails) <= _MOST_NAMED else f"{len(emails)} reviewers"
