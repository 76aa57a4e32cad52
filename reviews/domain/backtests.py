"""What an auto rule would have made of a past request, and whether people said the same."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from feedback.client.wire.requests import Verdict
from reviews.domain.auto_rules import AutoRule, Case, matching

# No stored rule can have this name.
_ON_TRIAL = ""


class Finding(StrEnum):
    """How a request ended. Only the first two are a person's verdict."""

    AGREED = "agreed"
    DISAGREED = "disagreed"
    AUTOMATIC = "automatic"
    PENDING = "pending"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


def would_match(rule: AutoRule, others: Mapping[str, AutoRule], case: Case) -> bool:
    """As it would in shadow: a live rule that rejects bars it, and none is ahead of it."""
    on_trial = rule.model_copy(update={"shadow": True})
    return _ON_TRIAL in matching({**others, _ON_TRIAL: on_trial}, case)


def compare(rule: AutoRule, verdicts: Sequence[Verdict]) -> Finding:
    """A rule gives every call the same verdict, so an edit or a split decision disagrees."""
    agree = all(verdict == rule.decision for verdict in verdicts)
    return Finding.AGREED if agree else Finding.DISAGREED
