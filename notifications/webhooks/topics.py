"""Which entries an endpoint's topics select."""

from collections.abc import Iterable

from feedback.domain.topics import matches_any
from feedback.log import publishing, registry
from feedback.log.replay import Change

#: These reveal policy, although they belong to a request, so no wildcard selects them.
_ONLY_BY_NAME = {"request.matched", "request.policy_changed", "request.link_held"}
#: Reviewers' discussion stays in the desk, and no endpoint may learn of another.
_NEVER = ("request.commented", "webhook.>")


def is_wanted(patterns: Iterable[str], change: Change) -> bool:
    return publishing.is_on(_patterns_for(patterns, change.type), change)


def could_be_wanted(pattern: str) -> bool:
    return any(
        _patterns_for([pattern], entry_type) and publishing.could_be_on(pattern, entry_type)
        for entry_type in registry.entry_types
    )


def _patterns_for(patterns: Iterable[str], entry_type: str) -> list[str]:
    """The patterns that may select this type. People and policy need their family named."""
    if matches_any(_NEVER, entry_type):
        return []
    if entry_type in _ONLY_BY_NAME:
        return [pattern for pattern in patterns if pattern == entry_type]
    if publishing.in_open_family(entry_type):
        return list(patterns)
    family = entry_type.partition(".")[0]
    return [pattern for pattern in patterns if pattern.startswith(f"{family}.")]
