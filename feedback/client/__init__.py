"""What agents import. Nothing here needs Django, and each framework has a module of its own."""

from feedback.client.errors import (
    AlreadyClosed,
    Conflict,
    DeskError,
    Forbidden,
    IllegalMove,
    Invalid,
    Misconfigured,
    NotFound,
    RateLimited,
    ThreadBusy,
    ThreadPaused,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from feedback.client.manager import FeedbackManager, SyncFeedbackManager
from feedback.client.subscriptions import Subscription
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
from feedback.client.wire.requests import ReviewRequest

__all__ = [
    "AlreadyClosed",
    "Conflict",
    "DeskError",
    "ExecutionContext",
    "FeedbackCategory",
    "FeedbackEvent",
    "FeedbackManager",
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
    "RateLimited",
    "ReviewRequest",
    "Subscription",
    "SyncFeedbackManager",
    "ThreadBusy",
    "ThreadPaused",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
]
