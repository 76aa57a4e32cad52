"""Checking at start-up all the code that the operator names, rather than at its first use."""

from feedback.learning.projections.custom import check_projections
from feedback.records.extensions import check_lifecycle_policy, check_middleware
from feedback.routing.handlers import check_handlers
from feedback.routing.router import check_router
from feedback.routing.sinks import check_sinks


def check_extensions() -> None:
    """Channels and buses are left out, since they are checked when they are registered."""
    check_lifecycle_policy()
    check_middleware()
    check_router()
    check_handlers()
    check_sinks()
    check_projections()
