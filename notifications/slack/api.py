"""Calls to Slack's Web API, and what each of its failures means."""

import logging
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import close_old_connections

from feedback.contracts import GiveUp, TryLater
from notifications.slack.credentials import Credentials

if TYPE_CHECKING:
    from slack_sdk.web import SlackResponse, WebClient

#: For Slack's libraries, which below this level would log payloads and a socket's ticket.
library_logger = logging.getLogger("notifications.slack.library")
library_logger.setLevel(logging.WARNING)

_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
CURES = {
    "missing_scope": "Give the app the scopes in the desk's manifest, and install it again.",
    "channel_not_found": "Check the channel's id and, if it is private, invite the app to it.",
    "not_in_channel": "Invite the app to the channel, with /invite.",
    "is_archived": "Bring the channel back from the archive, or name another.",
    "restricted_action": "Ask the workspace's admin to let the app post in the channel.",
    "messages_tab_disabled": "Turn on the app's Messages tab, as the desk's manifest does.",
}
_MAY_PASS = {
    *("ratelimited", "rate_limited", "service_unavailable", "request_timeout"),
    *("internal_error", "fatal_error", "org_login_required", "team_added_to_org"),
}


class Refused(GiveUp):
    """Slack will not do this, however often it is asked."""

    def __init__(self, code: str, doing: str, app: Credentials) -> None:
        cure = CURES.get(code, "Look that word up in Slack's reference for the method.")
        if code in _BAD_TOKEN:
            cure = f"Install the app again. {app.how_to_set('bot_token')} its new bot token."
        super().__init__(f"Slack refused {doing} with {code}. {cure}")
        self.code = code


def web_client(token: str | None = None, timeout: float | None = None) -> "WebClient":
    """It never sends twice by itself: the outbox does the retrying."""
    from slack_sdk.web import WebClient

    return WebClient(
        token=token,
        base_url=settings.SLACK_API_URL,
        timeout=timeout or settings.SEND_TIMEOUT,  # type: ignore[arg-type]
        retry_handlers=[],
        logger=library_logger,
    )


def call(
    app: Credentials, method: str, *, timeout: float | None = None, **arguments: Any
) -> "SlackResponse":
    """Raises `TryLater` or `Refused`."""
    from slack_sdk.errors import SlackApiError

    client = web_client(app.bot_token, timeout)
    close_old_connections()  # A Slack that hangs must not keep one from the pool.
    try:
        return getattr(client, method.replace(".", "_"))(**arguments)  # type: ignore[no-any-return]
    except SlackApiError as error:
        where = f" in {arguments['channel']}" if "channel" in arguments else ""
        raise _failure(error.response, method + where, app) from None
    except (OSError, HTTPException) as error:
        raise TryLater(f"Slack did not answer {method}: {type(error).__name__}: {error}") from None


def _failure(response: "SlackResponse", doing: str, app: Credentials) -> TryLater | Refused:
    code = str(response.data.get("error")) if isinstance(response.data, dict) else ""
    if response.status_code != HTTPStatus.OK or not code.isidentifier():
        cause = f"Slack answered {doing} with HTTP {response.status_code}, and no result."
        return TryLater(cause, seconds=_retry_after(response))
    if code in _MAY_PASS:
        return TryLater(f"Slack answered {doing} with {code}.", seconds=_retry_after(response))
    return Refused(code, doing, app)


def header(response: "SlackResponse", name: str) -> str | None:
    return next((str(v) for key, v in response.headers.items() if key.lower() == name), None)


def _retry_after(response: "SlackResponse") -> int | None:
    with suppress(ValueError):
        return int(header(response, "retry-after") or "")
    return None
