"""Which entries may leave the desk, and how much of each."""

from collections.abc import Iterable

from feedback.client.wire.entries import LogEntry
from feedback.domain.topics import matches_any, overlap
from feedback.log import registry
from feedback.log.replay import Change

#: What a key with the `read` scope can see. A part that adds entries on people or policy need not
#: remember to hide them.
OPEN_FAMILIES = frozenset({"feedback", "request", "delivery", "pattern"})
#: Reviewers' own discussion, and what tells of policy, though they belong to a request.
_KEPT_FROM_READERS = {
    "request.commented",
    "request.matched",
    "request.policy_changed",
    "request.link_held",
}
#: Reviewers' notes, policy that names people, the agent's own configuration, and digests that
#: were taken before redaction.
_WITHHELD = {"note", "policy", "onward", "other_policies", "carried", "fingerprint", "body_digest"}


def in_open_family(entry_type: str) -> bool:
    return entry_type.partition(".")[0] in OPEN_FAMILIES


def is_open(entry_type: str) -> bool:
    return in_open_family(entry_type) and entry_type not in _KEPT_FROM_READERS


def topics_of(change: Change) -> list[str]:
    further = registry.entry_types[change.type].topics
    return list(dict.fromkeys([change.type, *(further.of(change.data) if further else ())]))


def is_on(patterns: Iterable[str], change: Change) -> bool:
    patterns = list(patterns)
    return any(matches_any(patterns, topic) for topic in topics_of(change))


def could_be_on(pattern: str, entry_type: str) -> bool:
    """Whether any entry of this type could match, so that a misspelt pattern can be refused."""
    further = registry.entry_types[entry_type].topics
    return any(
        overlap(pattern, shape) for shape in (entry_type, *(further.shapes if further else ()))
    )


def as_wire(change: Change, *, whole: bool = False) -> LogEntry:
    """With `whole`, which is for auditors, no field is withheld."""
    withheld = _WITHHELD if in_open_family(change.type) and not whole else ()
    return LogEntry.model_construct(
        position=change.position,
        type=change.type,
        version=registry.entry_types[change.type].version,
        actor=change.actor,
        via=change.via,
        occurred_at=change.occurred_at,
        about=change.about,
        topics=topics_of(change),
        data={name: value for name, value in change.data.items() if name not in withheld},
    )
