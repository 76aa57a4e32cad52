"""Connecting a project to a Slack app of its own. No entry holds a secret."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field

from feedback.client.errors import Invalid, NotFound
from feedback.client.wire.base import Wire
from feedback.contracts import GiveUp
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import writing
from notifications.slack.chat import SLACK
from notifications.slack.credentials import SECRETS, opened, own_app, sealed
from notifications.slack.models import OwnApp

CONNECTED, DISCONNECTED = "slack.connected", "slack.disconnected"


def _matching(pattern: str, cause: str) -> AfterValidator:
    def check(text: str) -> str:
        if text and not re.fullmatch(pattern, text):
            raise ValueError(cause)
        return text

    return AfterValidator(check)


class AppDraft(Wire):
    """A secret that is left empty stays as it is."""

    bot_token: Annotated[
        str, _matching(r"xoxb-[!-~]{1,250}", "must be one word that starts with xoxb-")
    ] = Field(default="", repr=False)
    signing_secret: Annotated[
        str, _matching(r"(?!xoxb-|xapp-)[!-~]{16,250}", "must be the app's Signing Secret, whole")
    ] = Field(default="", repr=False)
    app_token: Annotated[
        str, _matching(r"xapp-[!-~]{1,250}", "must be one word that starts with xapp-")
    ] = Field(default="", repr=False)
    channel: Annotated[
        str, _matching(SLACK.channel_pattern, "must be a channel's id, as in C0123456789")
    ] = ""


def connect_app(draft: AppDraft, *, actor: Actor) -> None:
    """Store the project's own app, or change it. It takes the place of the operator's."""
    actor.require(Permission.MANAGE)
    given = {name: secret for name in SECRETS if (secret := getattr(draft, name))}
    with writing(actor) as log:
        secrets = stored_secrets(own_app(actor.project_id)) | given
        _check_complete(secrets)
        app = OwnApp(project_id=actor.project_id, channel=draft.channel)
        app.sealed_secrets = sealed(secrets, app)
        app.save()
        facts, content = {"secrets_set": list(given)}, {"channel": draft.channel}
        log.append(CONNECTED, about=actor.project_id, facts=facts, content=content)


def disconnect_app(*, actor: Actor) -> None:
    """Forget the app's secrets. Its cards stay in Slack, and their buttons decide nothing."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        if (app := own_app(actor.project_id)) is None:
            raise NotFound("This project has no Slack app of its own.")
        app.delete()
        log.append(DISCONNECTED, about=actor.project_id, facts={})


def stored_secrets(app: OwnApp | None) -> dict[str, str]:
    if app:
        with suppress(GiveUp):
            stored = opened(app)
            return {name: getattr(stored, name) for name in SECRETS}
    return dict.fromkeys(SECRETS, "")


def _check_complete(secrets: dict[str, str]) -> None:
    if not secrets["bot_token"]:
        raise Invalid.field("bot_token", "is required")
    if not (secrets["signing_secret"] or secrets["app_token"]):
        cause = "is required, or no click could reach the desk"
        raise Invalid.fields([("signing_secret", cause), ("app_token", cause)])
