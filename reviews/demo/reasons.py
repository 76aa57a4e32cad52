"""What the support agent looks up, and the reasons that it records for asking."""

from typing import Any

from langchain_core.tools import tool
from langgraph_xai import DecisionFactor, Evidence, SourceReference, XAIRuntime

from reviews.demo.tickets import Ticket

REFUND_DAYS = 60
UNREVIEWED_LIMIT = 15
_POLICY = "Refund policy"

runtime = XAIRuntime(application_id="outdoor-shop")


@tool
def order_history(order: str, on_file: dict[str, Any]) -> str:
    """Sum up an order and its customer's earlier ones."""
    return (
        f"Order {order} was placed {on_file['days']} days ago. "
        f"Orders so far: {on_file['orders']}. Refunded so far: {on_file['refunds']}."
    )


@tool
def refund_policy() -> str:
    """Quote the shop's rule on refunds."""
    return (
        f"Our own mistakes are refunded within {REFUND_DAYS} days. "
        f"Anything over ${UNREVIEWED_LIMIT} needs a person's approval."
    )


def weigh_refund(ticket: Ticket, order: str) -> None:
    on_file, amount = ticket["on_file"], ticket["amount"]
    finding, history = _finding(ticket), _history(ticket, order)
    policy = _evidence("policy", refund_policy.invoke({}), _POLICY)
    is_ours, is_in_time = on_file.get("is_our_fault", False), on_file["days"] <= REFUND_DAYS
    _decide(
        f"Ask to refund ${amount:,.2f}" + ("" if is_in_time else ", as an exception"),
        ["Refund without asking", "Offer store credit", "Decline"],
        _factor("Our own mistake", "Yes" if is_ours else "No", 0.5 if is_ours else -0.2, finding),
        _factor(
            "Days since the order", on_file["days"], 0.25 if is_in_time else -0.4, history, policy
        ),
        _factor("Orders so far", on_file["orders"], 0.05 * min(on_file["orders"], 6), history),
        confidence=0.92 if is_ours and is_in_time else 0.35,
        policy_references=[_POLICY],
    )


def weigh_reply(ticket: Ticket, order: str) -> None:
    finding, history = _finding(ticket), _history(ticket, order)
    _decide(
        "Reply by email",
        ["Hand the ticket to a person"],
        _factor("The records have an answer", "Yes", 0.6, finding),
        _factor("Orders so far", ticket["on_file"]["orders"], 0.1, history),
        confidence=0.7,
    )


def weigh_correction(ticket: Ticket) -> None:
    _decide(
        "Correct the help page",
        ["Only answer the customer"],
        _factor("The page contradicts the care guide", "Yes", 0.9, _finding(ticket)),
        confidence=0.85,
    )


def weigh_apology(comment: str) -> None:
    said = f"A reviewer rejected the refund{f': {comment}' if comment else '.'}"
    _decide(
        "Apologise, and offer a discount",
        ["Decline with no offer"],
        _factor("The refund", "Rejected", 1.0, _evidence("review", said, "Feedback Desk")),
    )


def weigh_teams(ticket: Ticket, teams: list[str]) -> None:
    _decide(
        "Ask a person which team",
        [f"Hand to {team}" for team in teams],
        _factor("Teams that it could concern", len(teams), 1.0, _finding(ticket)),
        confidence=0.4,
    )


def _finding(ticket: Ticket) -> Evidence:
    source, found = ticket["on_file"]["finding"]
    return _evidence("record", found, source)


def _history(ticket: Ticket, order: str) -> Evidence:
    found = order_history.invoke({"order": order, "on_file": ticket["on_file"]})
    return _evidence("tool_result", found, "Order history")


def _evidence(kind: str, summary: str, source: str) -> Evidence:
    origin = SourceReference(source_id=source, source_type="shop")
    return runtime.run_sync(runtime.record_evidence(kind, summary=summary, source=origin))


def _factor(name: str, value: Any, weight: float, *evidence: Evidence) -> DecisionFactor:
    ids = [each.id for each in evidence]
    return DecisionFactor(name=name, value=value, weight=weight, evidence_ids=ids)


def _decide(action: str, others: list[str], *factors: DecisionFactor, **more: Any) -> None:
    runtime.run_sync(
        runtime.record_decision(
            action,
            decision_type="escalation",
            candidate_actions=[action, *others],
            factors=list(factors),
            **more,
        )
    )
