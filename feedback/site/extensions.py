"""Checking at start-up all the code that the operator names, rather than at its first use."""

from django.conf import settings

from feedback.log import extensions
from feedback.records.middleware import check_middleware
from feedback.records.policy import check_policy
from feedback.routing.handlers import check_handlers
from feedback.routing.router import check_router
from feedback.routing.sinks import check_sinks


def check_extensions() -> None:
    """Channels and buses are checked as they are registered."""
    for check in (check_policy, check_middleware, check_router, check_handlers, check_sinks):
        check()
    for path in settings.PROJECTIONS:
        projection = extensions.load("PROJECTIONS", path, "name", "accepts", "key", "fold")
        extensions.check_call("PROJECTIONS", path, projection.fold, "state", "signal", sync=True)
