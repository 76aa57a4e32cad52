"""The app's manifest, and checks on how it is set up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from feedback.contracts import GiveUp, TryLater
from feedback.log.models import Project
from notifications.slack import api
from notifications.slack.addresses import public_url
from notifications.slack.credentials import Credentials, credentials_of
from notifications.slack.places import channels_of, check_may_post

#: The last two only let the set-up page look at a channel.
SCOPES = ("chat:write", "commands", "channels:read", "groups:read")

_PATIENCE_SECONDS = 3
_MOST_CHANNELS_CHECKED = 20


@dataclass(frozen=True)
class Finding:
    subject: str
    #: `good`, `warn` or `bad`.
    tone: str
    detail: str


def manifest(*, socket_mode: bool) -> dict[str, Any]:
    url = public_url("slack_events")
    command = {
        "command": "/desk",
        "description": "List the requests that wait for you",
        "usage_hint": "[link CODE]",
        "should_escape": False,
    }
    return {
        "display_information": {"name": "Feedback Desk", "description": "Decide what agents ask"},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": "Feedback Desk", "always_online": True},
            "slash_commands": [command if socket_mode else command | {"url": url}],
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "interactivity": {"is_enabled": True} | ({} if socket_mode else {"request_url": url}),
            "socket_mode_enabled": socket_mode,
            "token_rotation_enabled": False,
        },
    }


def check(project: Project) -> list[Finding]:
    """Asks Slack, and posts nothing. It stops at the first sign that Slack is down."""
    findings: list[Finding] = []
    try:
        for finding in _findings(project):
            findings.append(finding)
    except (TryLater, GiveUp) as error:
        findings.append(Finding("Slack" if findings else "Bot token", "bad", str(error)))
    return findings


def _findings(project: Project) -> Iterator[Finding]:
    app = credentials_of(project.id)
    yield _bot_token(app)
    yield _clicks(app)
    channels = list(channels_of(project))
    if not channels:
        yield Finding("Channel", "bad", "This project has none. Name one for a queue.")
    yield from (_channel(app, project, each) for each in channels[:_MOST_CHANNELS_CHECKED])
    if rest := channels[_MOST_CHANNELS_CHECKED:]:
        yield Finding(", ".join(rest), "warn", "There are too many to look up. Send a test.")


def _bot_token(app: Credentials) -> Finding:
    reply = api.call(app, "auth.test", timeout=_PATIENCE_SECONDS)
    granted = (api.header(reply, "x-oauth-scopes") or ",".join(SCOPES)).replace(" ", "").split(",")
    if missing := [scope for scope in SCOPES if scope not in granted]:
        cure = "Add that to the app, and install it again."
        return Finding("Bot token", "bad", f"It lacks {', '.join(missing)}. {cure}")
    return Finding("Bot token", "good", f"It belongs to {reply['user']} in {reply['team']}.")


def _clicks(app: Credentials) -> Finding:
    if app.app_token:
        try:
            api.call(
                app, "apps.connections.open", timeout=_PATIENCE_SECONDS, app_token=app.app_token
            )
        except api.Refused as error:
            cure = f"{app.how_to_set('app_token')} an app-level token with connections:write."
            return Finding("Clicks", "bad", f"Slack answered {error.code}. {cure}")
        return Finding("Clicks", "good", "Slack accepts the app token for Socket Mode.")
    if app.signing_secret:
        return Finding("Clicks", "warn", "Type /desk in Slack to see that they reach the desk.")
    cure = "Set FEEDBACK_SLACK_SIGNING_SECRET or FEEDBACK_SLACK_APP_TOKEN."
    return Finding("Clicks", "bad", f"Cards' buttons cannot reach the desk. {cure}")


def _channel(app: Credentials, project: Project, name: str) -> Finding:
    """Says nothing of the channel itself, which the token may see on another project's behalf."""
    try:
        check_may_post(project, name)
        if not (name.isalnum() and name.isupper()):
            return Finding(name, "warn", "Slack can look up only a channel's id. Send a test.")
        reply = api.call(app, "conversations.info", timeout=_PATIENCE_SECONDS, channel=name)
    except GiveUp as error:
        return Finding(name, "bad", str(error))
    found = reply["channel"]
    if found.get("is_archived") or not found.get("is_member"):
        code = "is_archived" if found.get("is_archived") else "not_in_channel"
        return Finding(name, "bad", api.CURES[code])
    return Finding(name, "good", "The app is in this channel.")
