"""Why an answer is stuck, and what a person can do about it. All are the desk's own words."""

from collections.abc import Sequence
from typing import NamedTuple

#: The one reason for which an answer that did reach its agent is told of.
TOOL_FAILED = "tool_failed"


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
    TOOL_FAILED: Reason(
        "The agent got the approval, but the tool failed or did not run.",
        "If what was approved must still happen, do it yourself or have the agent ask again. "
        "Then press Dismiss.",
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


def heading_for(groups: Sequence[tuple[str, int]]) -> str:
    """`groups` has each one's reason and count."""
    count, reasons = sum(count for _, count in groups), {reason for reason, _ in groups}
    if TOOL_FAILED in reasons:
        return "An approved tool did not work" if count == 1 else f"{count} answers need attention"
    if count == 1:
        return "An answer has not reached its agent"
    return f"{count} answers have not reached their agents"
