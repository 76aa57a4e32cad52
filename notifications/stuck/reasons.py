"""Why an answer is stuck, and what a person can do about it. All are the desk's own words."""

from typing import NamedTuple


class Reason(NamedTuple):
    summary: str
    next_step: str


REASONS = {
    "failed": Reason(
        "The delivery failed.",
        "Mend the cause, and press Retry. To give the answer up, press Dismiss.",
    ),
    "held": Reason(
        "The answer is held, because it was not safe to go on.",
        "Mend the cause, and press Retry. To give the answer up, press Dismiss.",
    ),
    "held_for_consent": Reason(
        "The answer is held, because the graph may not follow it.",
        "Read what has changed, and then press Deliver anyway or Dismiss.",
    ),
    "stale": Reason(
        "The approval did nothing, because the thread had moved on.",
        "If what was approved must still happen, have the agent ask again. Then press Dismiss.",
    ),
    "changed": Reason(
        "The approval was not used, because the graph asked something else when it ran again.",
        "Check what the graph did, and decide its new request. Then press Dismiss.",
    ),
    "behind": Reason(
        "The answer waits behind an earlier one on its thread, which needs attention.",
        "Retry or dismiss the earlier delivery. The request's page links to it.",
    ),
    "no_resumer": Reason(
        "Nothing is running to resume the graph.",
        "Start a worker or runner that has the graph. The request's page shows the command.",
    ),
    "old_resumer": Reason(
        "The graph's resumers are too old to deliver this answer.",
        "Upgrade the client in the graph's runners, and start them again.",
    ),
    "waiting": Reason(
        "The graph has a resumer, but the answer is still waiting.",
        "Read the log of the graph's worker or runner. If it is only busy, start another.",
    ),
}


def heading_for(count: int) -> str:
    if count == 1:
        return "An answer has not reached its agent"
    return f"{count} answers have not reached their agents"
