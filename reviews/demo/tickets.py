"""Sample tickets for an imaginary outdoor shop."""

from typing import Literal, NotRequired, TypedDict


class OnFile(TypedDict):
    """What the shop's systems would tell the agent."""

    days: int
    orders: int
    refunds: int
    #: A system, and what it says about the ticket.
    finding: tuple[str, str]
    is_our_fault: NotRequired[bool]


class Ticket(TypedDict):
    kind: Literal["refund", "reply", "correction", "unclear"]
    customer: str
    subject: str
    message: str
    priority: str
    on_file: OnFile
    amount: NotRequired[float]
    reason: NotRequired[str]
    draft: NotRequired[str]
    has_photo: NotRequired[bool]
    #: A help page's path, with its text as it is and as the agent would have it.
    page: NotRequired[dict[str, str]]


TICKETS: list[Ticket] = [
    {
        "kind": "refund",
        "customer": "Maya",
        "subject": "Charged twice for a tent",
        "message": "My card shows two charges of $389 for one tent. I need that money back today.",
        "priority": "urgent",
        "on_file": {
            "days": 2,
            "orders": 7,
            "refunds": 0,
            "finding": ("Payments", "Two charges of $389.00 went through, four seconds apart."),
            "is_our_fault": True,
        },
        "amount": 389.0,
        "reason": "Duplicate charge",
    },
    {
        "kind": "reply",
        "customer": "Jonas",
        "subject": "Will the boots arrive by Friday?",
        "message": "Tracking has not moved since Monday, and we leave on Saturday morning.",
        "priority": "high",
        "on_file": {
            "days": 5,
            "orders": 2,
            "refunds": 0,
            "finding": (
                "Carrier",
                "The parcel has been at the depot since Monday, with no delivery date.",
            ),
        },
        "draft": "Your boots left our warehouse on Monday and are held at the carrier's depot. "
        "I guarantee that they will reach you by Friday.",
    },
    {
        "kind": "refund",
        "customer": "Priya",
        "subject": "Stove arrived dented",
        "message": "The box was crushed and one pot support is bent. It still lights, though.",
        "priority": "normal",
        "on_file": {
            "days": 6,
            "orders": 3,
            "refunds": 0,
            "finding": ("Carrier", "The driver noted a crushed box on delivery."),
            "is_our_fault": True,
        },
        "amount": 84.5,
        "reason": "Damaged in transit",
        "has_photo": True,
    },
    {
        "kind": "refund",
        "customer": "Tom",
        "subject": "Jacket is not my colour after all",
        "message": "I bought it 14 months ago and have only worn it for two winters.",
        "priority": "normal",
        "on_file": {
            "days": 427,
            "orders": 4,
            "refunds": 2,
            "finding": ("Returns", "No fault was reported, and the jacket has not been sent back."),
        },
        "amount": 249.0,
        "reason": "Changed their mind",
    },
    {
        "kind": "unclear",
        "customer": "Amara",
        "subject": "Forty sleeping bags for a school trip",
        "message": "Can you invoice the school, and is there a discount? Two of last year's tore.",
        "priority": "normal",
        "on_file": {
            "days": 340,
            "orders": 1,
            "refunds": 0,
            "finding": ("Ticket", "It mentions a bulk order, an invoice and torn goods."),
        },
    },
    {
        "kind": "correction",
        "customer": "Luis",
        "subject": "How do I wash a down sleeping bag?",
        "message": "Your help page says 60 °C, but the label says 30 °C. Which is right?",
        "priority": "low",
        "on_file": {
            "days": 90,
            "orders": 5,
            "refunds": 0,
            "finding": ("Care guide", "Down: 30 °C, down soap, tumble dry on low."),
        },
        "page": {
            "path": "help/washing-down.md",
            "old_text": "# Washing down\n\n1. Close every zip.\n"
            "2. Wash at 60 °C with any detergent.\n3. Tumble dry on low.\n\nStore it loose.",
            "new_text": "# Washing down\n\n1. Close every zip.\n"
            "2. Wash at 30 °C with a down soap.\n3. Tumble dry on low.\n"
            "4. Add two tennis balls, and go on until no clumps are left.\n\nStore it loose.",
        },
    },
    {
        "kind": "refund",
        "customer": "Hana",
        "subject": "Headlamp missing from my parcel",
        "message": "The packing slip lists it, but only the batteries were in the box.",
        "priority": "normal",
        "on_file": {
            "days": 4,
            "orders": 2,
            "refunds": 0,
            "finding": (
                "Warehouse",
                "The parcel weighed 90 g less than its packing slip adds up to.",
            ),
            "is_our_fault": True,
        },
        "amount": 42.0,
        "reason": "Item missing",
    },
    {
        "kind": "reply",
        "customer": "Owen",
        "subject": "Please close my account",
        "message": "I have moved abroad. Please delete whatever you have on me.",
        "priority": "high",
        "on_file": {
            "days": 210,
            "orders": 9,
            "refunds": 1,
            "finding": ("Accounts", "There is no open order and no balance."),
        },
        "draft": "Your account is closed. We will delete your details within 30 days, apart from "
        "the invoices that we have to keep by law.",
    },
    {
        "kind": "refund",
        "customer": "Sofia",
        "subject": "Express delivery took nine days",
        "message": "I paid for two-day delivery, and the rope came after my course had ended.",
        "priority": "normal",
        "on_file": {
            "days": 12,
            "orders": 1,
            "refunds": 0,
            "finding": ("Carrier", "Two-day delivery was paid for, and took nine days."),
            "is_our_fault": True,
        },
        "amount": 18.0,
        "reason": "Late delivery",
    },
]
