from reviews.models.deliveries import Delivery, Ending, Resumer
from reviews.models.drafts import DraftDecision
from reviews.models.files import File
from reviews.models.queues import Queue
from reviews.models.requests import Decision, Request, Revision
from reviews.models.rules import Match, Rule
from reviews.models.threads import Thread

__all__ = [
    "Decision",
    "Delivery",
    "DraftDecision",
    "Ending",
    "File",
    "Match",
    "Queue",
    "Request",
    "Resumer",
    "Revision",
    "Rule",
    "Thread",
]
