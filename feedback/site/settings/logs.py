"""What a running process says, and how long it has to stop."""

import logging
import os

from feedback.client.errors import Misconfigured
from feedback.site.settings import environment as env

_FORMATS = {
    "plain": "feedback.site.monitoring.log_lines.PlainFormatter",
    "json": "feedback.site.monitoring.log_lines.JsonFormatter",
}
_SHORTEST_SECRET = 12
_LEVEL = logging.getLevelNamesMapping()[env.log_level()]
_SECRETS = [
    value.strip()
    for name, value in os.environ.items()
    if name.startswith("FEEDBACK_") and name.endswith(("_KEY", "_SECRET", "_TOKEN"))
    if len(value.strip()) >= _SHORTEST_SECRET
]

SHUTDOWN_SECONDS = env.number("SHUTDOWN_SECONDS", 20)

LOG_FORMAT = env.text("LOG_FORMAT", "plain").lower()
if LOG_FORMAT not in _FORMATS:
    raise Misconfigured(f"FEEDBACK_LOG_FORMAT must be {' or '.join(_FORMATS)}.")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"desk": {"()": _FORMATS[LOG_FORMAT], "secrets": _SECRETS}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "desk"}},
    # Below the warning level, libraries log addresses, headers and bodies.
    "root": {"handlers": ["stderr"], "level": max(_LEVEL, logging.WARNING)},
    "loggers": {
        **{ours: {"level": _LEVEL} for ours in ("feedback", "reviews", "notifications")},
        # Listing the `Logging` middleware is asking for its lines.
        "feedback.routing.middleware": {"level": logging.INFO},
        "django": {"handlers": [], "level": "NOTSET"},
        # A 4xx is the caller's mistake, and is not logged.
        "django.request": {"level": "ERROR"},
    },
}
logging.captureWarnings(LOG_FORMAT == "json")
