"""Which queues and open requests a change leaves with too few people to approve them."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from uuid import UUID

from django.template.defaultfilters import pluralize

from feedback.client.errors import Forbidden
from reviews.domain.policy import Policy, check_may_decide
from reviews.models import Request
from reviews.quorum import Roster, describe_shortfall

#: The cause, and the request. Without a request, it holds for any that is filed in the queue.
type Shortfall = tuple[str, UUID | None]


def shortfall_of(name: str, policy: Policy, roster: Roster) -> str | None:
    """Why nobody could approve a request that was filed in a queue now, if that is so."""
    wait, deadline = policy.escalate_after, policy.expires_in
    escalates = wait is not None and (deadline is None or wait < deadline)
    eligible = 0
    for actor in roster:
        with suppress(Forbidden):
            check_may_decide(actor, policy, escalated=escalates)
            eligible += 1
    if eligible >= policy.approvals_required:
        return None
    return describe_shortfall(name, policy.approvals_required, eligible)


def watch(project_id: UUID) -> Callable[[], list[str]]:
    return partial(_new_since, project_id, _shortfalls(project_id))


def _shortfalls(project_id: UUID) -> set[Shortfall]:
    roster = Roster(project_id)
    of_queues = (shortfall_of(name, policy, roster) for name, policy in roster.policies.items())
    flagged = Request.objects.filter(project=project_id, shortfall__isnull=False)
    found = [*((cause, None) for cause in of_queues), *flagged.values_list("shortfall", "pk")]
    return {(cause, request_id) for cause, request_id in found if cause}


def _new_since(project_id: UUID, before: set[Shortfall]) -> list[str]:
    new = _shortfalls(project_id) - before
    counts = Counter(cause for cause, request_id in new if request_id)
    sentences = []
    for cause in sorted({cause for cause, _ in new}):
        held = [f"{n:,} open request{pluralize(n)}"] if (n := counts[cause]) else []
        held += ["any new request there"] if (cause, None) in new else []
        after = f"After this change, {cause[0].lower()}{cause[1:]}"
        sentences.append(f"{after} Nobody could finish {', or '.join(held)}.")
    return sentences
