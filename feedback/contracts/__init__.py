"""The protocols that users implement, and their types. Importing them needs no Django."""

from feedback.contracts.errors import GiveUp, NotYet, Refusal, TryLater
from feedback.contracts.guards import Actor, LifecyclePolicy, Middleware, RedactionPolicy
from feedback.contracts.handling import (
    FeedbackHandler,
    FeedbackHandlerResult,
    HandlerContext,
    Router,
    RoutingContext,
)
from feedback.contracts.outlets import (
    Bus,
    Channel,
    Notification,
    ObservabilitySink,
    Observation,
    Projection,
)

__all__ = [
    "Actor",
    "Bus",
    "Channel",
    "FeedbackHandler",
    "FeedbackHandlerResult",
    "GiveUp",
    "HandlerContext",
    "LifecyclePolicy",
    "Middleware",
    "NotYet",
    "Notification",
    "ObservabilitySink",
    "Observation",
    "Projection",
    "RedactionPolicy",
    "Refusal",
    "Router",
    "RoutingContext",
    "TryLater",
]
