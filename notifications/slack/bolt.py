"""The Bolt app. Signed HTTP and Socket Mode both end here, once Slack is known to be the sender."""

import logging
import re
from functools import cache
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from slack_bolt import Ack, App, BoltRequest, BoltResponse
from slack_bolt.authorization import AuthorizeResult

from feedback.client.errors import Unavailable
from feedback.db.transactions import borrowed_connection
from notifications.slack import api, clicks, commands, payloads, submissions
from notifications.slack.credentials import Sender
from notifications.slack.payloads import Click, Command, Submission

logger = logging.getLogger(__name__)

_ANY = re.compile("")


def answer(sender: Sender, body: str | dict[str, object], content_type: str = "") -> BoltResponse:
    """`body` is the text of an HTTP request, or the payload of a socket's envelope."""
    try:
        mode = "http" if isinstance(body, str) else "socket_mode"
        request = BoltRequest(body=body, headers={"content-type": content_type}, mode=mode)
        # Bolt takes the shape of a payload for granted, in parsing it and in routing it.
        request.context["sent"] = payloads.read(request.body)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return BoltResponse(
            status=HTTPStatus.BAD_REQUEST, body="This is not one of Slack's payloads."
        )
    if request.context["sent"] is None:
        return BoltResponse(status=HTTPStatus.OK)
    request.context["sender"] = sender
    with borrowed_connection():
        return app().dispatch(request)


@cache
def app() -> App:
    """Listeners run on the caller's thread, and Slack is answered only after they have."""
    made = App(
        name="feedback-desk",
        logger=api.library_logger,
        client=api.web_client(),
        authorize=_authorize,
        process_before_response=True,
        request_verification_enabled=False,
        ssl_check_enabled=False,
        url_verification_enabled=False,
        ignoring_self_events_enabled=False,
        attaching_function_token_enabled=False,
    )
    made.action(_ANY)(_on_click)
    made.view(_ANY)(_on_submission)
    made.command(_ANY)(_on_command)
    made.error(_on_error)
    return made


def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Given a token instead, Bolt would check it with Slack, which may be down."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


def _on_click(ack: Ack, sent: Click, sender: Sender) -> None:
    if sent.action.value is not None:  # A link's button has none, and needs only the answer.
        clicks.handle(sent, sent.action.value, sender)
    ack()


def _on_submission(ack: Ack, sent: Submission, sender: Sender) -> None:
    ack(**submissions.handle(sent, sender))


def _on_command(ack: Ack, sent: Command, sender: Sender) -> None:
    message = commands.handle(sent, sender)
    ack(text=message.text, blocks=message.blocks, response_type="ephemeral")


def _on_error(error: Exception) -> BoltResponse:
    """Slack shows the person a warning for anything but a 200."""
    if isinstance(error, Unavailable | OperationalError | InterfaceError):
        logger.warning("The database failed during a call from Slack: %s", error)
        return BoltResponse(status=HTTPStatus.SERVICE_UNAVAILABLE)
    logger.error("A call from Slack failed", exc_info=error)
    return BoltResponse(status=HTTPStatus.INTERNAL_SERVER_ERROR)
