"""Which entries may leave the desk, and how much of each."""

from collections.abc import Iterable
from typing import Any

from feedback.client.documents import compact, to_json
from feedback.domain.topics import matches_any
from feedback.log.replay import Change

#: What a key with the `read` scope can see. No wildcard stands for any other first segment, so a
#: part that adds entries on people or policy need not remember to hide them.
_OPEN_FAMILIES = {"feedback", "request", "delivery"}
#: These tell of policy, though they belong to a request.
_ONLY_BY_NAME = {"request.matched"}
#: Reviewers' own discussion; and endpoints, whose addresses can be secrets.
_NEVER = ("request.commented", "webhook.>")
#: Reviewers' notes, policy that names people, the agent's own configuration, and digests that
#: were taken before redaction.
_WITHHELD = {"note", "policy", "onward", "carried", "fingerprint", "body_digest"}


def is_wanted(patterns: Iterable[str], entry_type: str) -> bool:
    family = entry_type.partition(".")[0]
    if entry_type in _ONLY_BY_NAME:
        return entry_type in patterns
    if family not in _OPEN_FAMILIES:
        patterns = (pattern for pattern in patterns if pattern.startswith(f"{family}."))
    return matches_any(patterns, entry_type) and not matches_any(_NEVER, entry_type)


def body_of(change: Change, **additions: Any) -> str:
    is_open = change.type.partition(".")[0] in _OPEN_FAMILIES
    data = {name: v for name, v in change.data.items() if not (is_open and name in _WITHHELD)}
    shown = {
        "position": change.position,
        "type": change.type,
        "actor": change.actor,
        "via": change.via,
        "occurred_at": change.occurred_at,
        "data": data,
    }
    return compact(to_json(shown | additions))
