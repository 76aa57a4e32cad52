"""Every change to queues and requests. The console, the API and tasks all come through here.

A decision runs through `deciding`, and then `closing`, which makes its delivery. What those two
call never calls back: `itinerary` names the queues, and `recording` and `signals` store the rest.
"""

from reviews.actions.decisions import decide, decide_many, discard_draft, save_draft
from reviews.actions.outcomes import cancel_request
from reviews.actions.policy import (
    add_alias,
    remove_alias,
    remove_queue,
    remove_rule,
    save_queue,
    save_rule,
)
from reviews.actions.requests import file_request
from reviews.actions.triage import (
    assign_request,
    claim_request,
    comment_on_request,
    prioritize_request,
    release_request,
)

__all__ = [
    "add_alias",
    "assign_request",
    "cancel_request",
    "claim_request",
    "comment_on_request",
    "decide",
    "decide_many",
    "discard_draft",
    "file_request",
    "prioritize_request",
    "release_request",
    "remove_alias",
    "remove_queue",
    "remove_rule",
    "save_draft",
    "save_queue",
    "save_rule",
]
