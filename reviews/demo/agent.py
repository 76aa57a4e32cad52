"""A support agent: a real graph, with templates where a real one would call a model."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, TypedDict

from django.conf import settings
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Interrupt, interrupt
from pydantic import BaseModel, Field

from feedback.client.langgraph import SupervisedGraph, ask_approval, supervise
from feedback.client.threads import HasThreads
from reviews.demo import reasons
from reviews.demo.photo import dented_stove
from reviews.demo.tickets import Ticket

NAME = "support"
TEAMS = ["Sales", "Warranty", "Billing"]


class Case(TypedDict, total=False):
    ticket: Ticket
    order: str
    #: A reply that the agent wrote along the way, in place of the ticket's own.
    draft: str
    refunded: float
    sent: str
    outcome: str


class Refund(BaseModel):
    """What a reviewer's edit has to pass."""

    order: str
    amount: float = Field(gt=0, description="In dollars.")
    reason: str


def look_into(case: Case) -> Case:
    """A separate node, because a node that asks runs again on resume and would record twice."""
    ticket = case["ticket"]
    if ticket["kind"] == "refund":
        reasons.weigh_refund(ticket, case["order"])
    elif ticket["kind"] == "reply":
        reasons.weigh_reply(ticket, case["order"])
    elif ticket["kind"] == "correction":
        reasons.weigh_correction(ticket)
    else:
        reasons.weigh_teams(ticket, TEAMS)
    return {}


def refund(case: Case) -> Case:
    ticket = case["ticket"]
    approval = ask_approval(
        "issue_refund",
        {"order": case["order"], "amount": ticket["amount"], "reason": ticket["reason"]},
        title=f"Refund ${ticket['amount']:,.2f} to {ticket['customer']}",
        description=_quoted(ticket),
        queue="refunds",
        args_schema=Refund,
    )
    if approval:
        return {"refunded": approval.args["amount"]}
    reasons.weigh_apology(approval.comment or "")
    why = f" {approval.comment}" if approval.comment else ""
    offer = "I can offer you 15% off your next order instead."
    return {"draft": f"I am sorry, but we cannot refund order {case['order']}.{why} {offer}"}


def confirm(case: Case) -> Case:
    paid, asked = case["refunded"], case["ticket"]["amount"]
    part = f" of the ${asked:,.2f} that you asked for" if paid < asked else ""
    return {
        "sent": _letter(
            case, f"We have refunded ${paid:,.2f}{part}. It should show in three days."
        ),
        "outcome": f"Refunded ${paid:,.2f} and told the customer",
    }


def reply(case: Case) -> Case:
    ticket = case["ticket"]
    approval = ask_approval(
        "send_email",
        {
            "to": f"{ticket['customer'].lower()}@example.com",
            "subject": f"Re: {ticket['subject']}",
            "body": _letter(case, case.get("draft") or ticket["draft"]),
        },
        title=f"Reply to {ticket['customer']}: {ticket['subject']}",
        description=_quoted(ticket),
        queue="replies",
    )
    if approval:
        return {"sent": approval.args["body"], "outcome": f"Emailed {approval.args['to']}"}
    why = f": {approval.comment}" if approval.comment else ""
    return {"outcome": f"Sent nothing, and passed the ticket to a person{why}"}


def correct(case: Case) -> Case:
    ticket = case["ticket"]
    approval = ask_approval(
        "edit_help_page",
        ticket["page"],
        title=f"Correct the help page that {ticket['customer']} asked about",
        description=_quoted(ticket),
        queue="replies",
    )
    if not approval:
        return {"outcome": "Left the page as it was, and passed the ticket to a person"}
    return {
        "sent": _letter(case, "Thank you for telling us. We have corrected the page."),
        "outcome": f"Corrected {approval.args['path']} and told the customer",
    }


def hand_over(case: Case) -> Case:
    ticket = case["ticket"]
    team = interrupt(
        {
            "question": f"Which team should take {ticket['customer']}'s ticket?",
            "subject": ticket["subject"],
            "message": ticket["message"],
        }
    )
    return {
        "sent": _letter(case, f"Our {team} team has your message, and will write to you today."),
        "outcome": f"Handed the ticket to {team}",
    }


def _quoted(ticket: Ticket) -> str:
    return f"**{ticket['customer']}** wrote:\n\n> {ticket['message']}"


def _letter(case: Case, body: str) -> str:
    return f"Hi {case['ticket']['customer']},\n\n{body}\n\nBest wishes,\nSupport"


def _describe(pause: Interrupt, case: Case) -> dict[str, Any]:
    ticket = case["ticket"]
    return {
        "priority": ticket["priority"],
        "subject_id": ticket["customer"].lower(),
        "options": TEAMS if ticket["kind"] == "unclear" else None,
        "attachments": [("stove.jpg", dented_stove())] if ticket.get("has_photo") else None,
    }


def _result(case: Case) -> dict[str, str]:
    return {"outcome": case["outcome"], **({"email": case["sent"]} if "sent" in case else {})}


def _builder() -> StateGraph[Case]:
    builder = StateGraph(Case)
    for node in (look_into, refund, confirm, reply, correct, hand_over):
        builder.add_node(node.__name__, node)  # type: ignore[call-overload]
    first = {"refund": "refund", "reply": "reply", "correction": "correct", "unclear": "hand_over"}
    builder.add_edge(START, "look_into")
    builder.add_conditional_edges("look_into", lambda case: first[case["ticket"]["kind"]])
    builder.add_conditional_edges(
        "refund", lambda case: "confirm" if "refunded" in case else "reply"
    )
    return builder


@contextmanager
def open_agent(manager: HasThreads | None = None) -> Iterator[SupervisedGraph]:
    file = settings.DATA_DIR / "support-agent.sqlite3"
    with closing(sqlite3.connect(file, check_same_thread=False)) as connection:
        graph = _builder().compile(checkpointer=SqliteSaver(connection))
        yield supervise(
            graph,
            name=NAME,
            describe=_describe,
            result=_result,
            manager=manager,
            xai_runtime=reasons.runtime,
        )
