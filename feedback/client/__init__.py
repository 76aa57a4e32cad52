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
    ThreadBusy,
    ThreadPaused,
    Unavailable,
)
from feedback.client.manager import FeedbackManager, SyncFeedbackManager
from feedback.client.wire.events import (
    ExecutionContext,
    FeedbackCategory,
    FeedbackEvent,
    FeedbackQuery,
    FeedbackSource,
    FeedbackStatus,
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
    "FeedbackQuery",
    "FeedbackSource",
    "FeedbackStatus",
    "FeedbackTarget",
    "FeedbackTargetType",
    "Forbidden",
    "IllegalMove",
    "Invalid",
    "Misconfigured",
    "NotFound",
    "ReviewRequest",
    "SyncFeedbackManager",
    "ThreadBusy",
    "ThreadPaused",
    "Unavailable",
]
