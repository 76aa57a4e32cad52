"""The Bolt app. Signed HTTP and Socket Mode both end here, once Slack is known to be the sender."""

import logging
import re
from contextlib import suppress
from functools import cache, partial
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from slack_bolt import Ack, App, BoltRequest, BoltResponse
from slack_bolt.authorization import AuthorizeResult

from feedback.client.errors import Conflict, NotFound, Unavailable
from feedback.contracts import GiveUp, TryLater
from feedback.db.transactions import borrowed_connection
from notifications.chat.buttons import ButtonTarget
from notifications.chat.clicks import (
    Click,
    FormFaults,
    FormPreview,
    FormRefusal,
    handle_click,
    handle_form,
)
from notifications.chat.commands import handle_command
from notifications.slack import blocks, messages, modals, payloads
from notifications.slack.chat import SLACK
from notifications.slack.credentials import CallingApp, credentials_of
from notifications.slack.payloads import SlackClick, SlackCommand, SlackSubmission
from notifications.slack.transport import SlackTransport, call, library_logger, web_client
from reviews.models import Request
from reviews.presentation.forms.votes import VoteForm

logger = logging.getLogger(__name__)

_ANY = re.compile("")
#: For a call back to Slack, which waits only three seconds for its own answer.
_TIMEOUT_SECONDS = 2
_LONGEST_FAULT = 500
_TOO_LARGE = "This form is too large for Slack. Use the console."


def answer(
    sender: CallingApp, body: str | dict[str, object], content_type: str = ""
) -> BoltResponse:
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
        logger=library_logger,
        client=web_client(),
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
    """If Bolt had a token instead, it would check the token with Slack, which may be down."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)


def _on_click(ack: Ack, sent: SlackClick, sender: CallingApp) -> None:
    if sent.action.value is not None:  # A link's button has no value, and needs only the answer.
        click = _as_click(sent, sent.action.value)
        try:
            handle_click(SLACK, click, sender.projects)
        except NotFound as error:
            transport = SlackTransport(sender.credentials, timeout=_TIMEOUT_SECONDS)
            with suppress(TryLater, GiveUp):  # There is no job to try again.
                transport.whisper(click.channel, click.account_id, messages.notice(error.detail))
    ack()


def _as_click(sent: SlackClick, target: ButtonTarget) -> Click:
    where = sent.container
    is_on_a_card = where.type == "message" and not where.is_ephemeral and where.channel_id
    return Click(
        account_id=sent.user.id,
        action=sent.action.action_id,
        target=target,
        channel=where.channel_id or sent.user.id,
        message_id=where.message_ts if is_on_a_card else None,
        open_form=partial(_open_modal, sent.trigger_id),
    )


def _open_modal(trigger_id: str, request: Request, form: VoteForm, mode: str) -> None:
    view = modals.modal_for(request, form, mode)
    if view is None:
        raise Conflict(_TOO_LARGE)
    try:
        credentials = credentials_of(request.project_id)
        call(credentials, "views.open", timeout=_TIMEOUT_SECONDS, trigger_id=trigger_id, view=view)
    except (TryLater, GiveUp) as error:
        logger.warning("A modal did not open: %s", error)
        raise Conflict("Slack did not open the form. Try again, or use the console.") from None


def _on_submission(ack: Ack, sent: SlackSubmission, sender: CallingApp) -> None:
    target = sent.view.private_metadata
    match handle_form(SLACK, sent.user.id, target, sent.typed, sender.projects):
        case FormFaults(by_input):
            errors = {name: blocks.line(said, _LONGEST_FAULT) for name, said in by_input.items()}
            ack(response_action="errors", errors=errors)
        case FormRefusal(text, url, typed):
            ack(response_action="update", view=modals.refusal(text, url, typed))
        case FormPreview(request, form, mode):
            view = modals.modal_for(request, form, mode)
            ack(response_action="update", view=view or modals.refusal(_TOO_LARGE, request.url, []))
        case None:
            ack()


def _on_command(ack: Ack, sent: SlackCommand, sender: CallingApp) -> None:
    message = handle_command(SLACK, sent.text, sent.user_id, sent.account_name, sender.projects)
    ack(text=message.text, blocks=message.blocks, response_type="ephemeral")


def _on_error(error: Exception) -> BoltResponse:
    """Slack shows the person a warning for anything but a 200."""
    if isinstance(error, Unavailable | OperationalError | InterfaceError):
        logger.warning("The database failed during a call from Slack: %s", error)
        return BoltResponse(status=HTTPStatus.SERVICE_UNAVAILABLE)
    logger.error("A call from Slack failed", exc_info=error)
    return BoltResponse(status=HTTPStatus.INTERNAL_SERVER_ERROR)
