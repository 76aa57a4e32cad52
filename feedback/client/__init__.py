"""What agents import. Nothing here needs Django, and each framework has a module of its own.

What is public is the `__all__` of this package, and of `crewai`, `langchain`, `langgraph`, `masks`,
`runner` and `testing`. The other modules may change in any release.
"""

from feedback.client.calls.asking import ApprovedCall, AskResult
from feedback.client.calls.events import FeedbackPage
from feedback.client.errors import (
    AlreadyClosed,
    AlreadyErased,
    AlreadyRun,
    Conflict,
    DeskError,
    Forbidden,
    IllegalMove,
    Invalid,
    Misconfigured,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Rejected,
    StaleDigest,
    ThreadBusy,
    ThreadPaused,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from feedback.client.manager import FeedbackManager, SyncFeedbackManager
from feedback.client.subscriptions import Subscription
from feedback.client.wire.attachments import Attachment
from feedback.client.wire.buttons import ButtonToken
from feedback.client.wire.deliveries import Delivery, DeliveryState, RunOutcome, ToolStatus
from feedback.client.wire.entries import LogEntry
from feedback.client.wire.events import (
    ExecutionContext,
    FeedbackCategory,
    FeedbackEvent,
    FeedbackProvenanceReference,
    FeedbackQuery,
    FeedbackSource,
    FeedbackStatus,
    FeedbackSubmission,
    FeedbackTarget,
    FeedbackTargetType,
)
from feedback.client.wire.requests import Decision, Priority, RequestState, ReviewRequest, Verdict
from feedback.client.wire.signals import (
    ApprovalRate,
    CapturedSignal,
    DetectedPattern,
    Example,
    Phrase,
)

__all__ = [
    "AlreadyClosed",
    "AlreadyErased",
    "AlreadyRun",
    "ApprovalRate",
    "ApprovedCall",
    "AskResult",
    "Attachment",
    "ButtonToken",
    "CapturedSignal",
    "Conflict",
    "Decision",
    "Delivery",
    "DeliveryState",
    "DeskError",
    "DetectedPattern",
    "Example",
    "ExecutionContext",
    "FeedbackCategory",
    "FeedbackEvent",
    "FeedbackManager",
    "FeedbackPage",
    "FeedbackProvenanceReference",
    "FeedbackQuery",
    "FeedbackSource",
    "FeedbackStatus",
    "FeedbackSubmission",
    "FeedbackTarget",
    "FeedbackTargetType",
    "Forbidden",
    "IllegalMove",
    "Invalid",
    "LogEntry",
    "Misconfigured",
    "NotFound",
    "OutcomeUnknown",
    "Phrase",
    "Priority",
    "RateLimited",
    "Rejected",
    "RequestState",
    "ReviewRequest",
    "RunOutcome",
    "StaleDigest",
    "Subscription",
    "SyncFeedbackManager",
    "ThreadBusy",
    "ThreadPaused",
    "TooLarge",
    "ToolStatus",
    "Unauthorized",
    "Unavailable",
    "Verdict",
]
