"""A card's buttons. Whatever one decides is committed before Slack is answered."""

import logging
from contextlib import suppress

from feedback.client.errors import Conflict, DeskError, Invalid, NotFound, Unavailable
from feedback.client.wire.requests import Verdict, VoteDraft
from feedback.contracts import GiveUp, TryLater
from feedback.domain.actors import Actor
from feedback.log.writing import writing
from notifications.slack import api, cards, people, replies, sending
from notifications.slack.credentials import Sender, credentials_of
from notifications.slack.display import modals
from notifications.slack.display.notes import note
from notifications.slack.payloads import Click, Target
from reviews.actions.decisions import decide
from reviews.actions.triage import claim_request, release_request
from reviews.models import Request
from reviews.presentation.forms.votes import VoteForm
from reviews.queries import check_rights

logger = logging.getLogger(__name__)

#: Of the three seconds that Slack waits for its answer.
_PATIENCE_SECONDS = 2


def handle(click: Click, target: Target, sender: Sender) -> None:
    channel = click.container.channel_id or click.user.id
    try:
        request = people.request_at(target, sender)
    except NotFound as error:
        # With no request there is no project, and so no outbox.
        sending.whisper_once(
            sender.credentials,
            channel,
            click.user.id,
            note(error.detail),
            timeout=_PATIENCE_SECONDS,
        )
        return
    try:
        _act(click, request, target, people.actor_for(click.user.id, request))
    except Unavailable:
        raise
    except DeskError as error:
        replies.queue(request, channel, click.user.id, *people.explain(error, request))
    _keep_up(click, request, target)


def _act(click: Click, request: Request, target: Target, actor: Actor) -> None:
    match click.action.action_id.split(":"):
        case ["approve"]:
            _vote(request, VoteDraft(digest=target.digest, decision=Verdict.APPROVE), actor)
        case ["option", index]:
            ballot = {"digest": target.digest, "decision": Verdict.RESPOND}
            _vote(request, VoteDraft.from_input(ballot | {"value": _option(request, index)}), actor)
        case ["form", mode]:
            _open_form(click, request, target, mode, actor)
        case ["claim"]:
            claim_request(request.id, actor=actor)
        case ["release"]:
            release_request(request.id, actor=actor)
        case _:
            raise Invalid("The desk does not know that button, so nothing was sent.")


def _option(request: Request, index: str) -> object:
    for number, option in enumerate(request.options or ()):
        if str(number) == index:
            return option
    raise Invalid("That is not one of the request's options, so nothing was sent.")


def _vote(request: Request, ballot: VoteDraft, actor: Actor) -> None:
    votes = request.decisions.filter(actor=actor.id, lapse=None)
    before = votes.count()
    request = decide(request.id, ballot, actor=actor)
    if votes.count() > before:
        return
    if request.is_pending and not votes.filter(revision=request.revision).exists():
        raise people.out_of_date(request)  # They repeat a vote that has lapsed.
    if before:
        raise Conflict("You had already decided this. It counts once, wherever you do it.")


def _open_form(click: Click, request: Request, target: Target, mode: str, actor: Actor) -> None:
    check_rights(request, actor)
    if not request.is_pending or request.digest != target.digest:
        raise people.out_of_date(request)
    form = VoteForm(request, people.revision_seen(request, target))
    if not modals.is_offered(form, mode):
        raise Invalid("This request cannot be answered in that way.")
    view = modals.modal_for(request, form, mode)
    if view is None:
        raise Conflict("This form is too large for Slack. Use the console.")
    try:
        app = credentials_of(request.project_id)
        api.call(
            app, "views.open", timeout=_PATIENCE_SECONDS, trigger_id=click.trigger_id, view=view
        )
    except (TryLater, GiveUp) as error:
        logger.warning("A modal did not open: %s", error)
        raise Conflict("Slack did not open the form. Try again, or use the console.") from None


def _keep_up(click: Click, request: Request, target: Target) -> None:
    """A click can show that a card is a stray copy, or has missed an update."""
    where = click.container
    if where.type != "message" or where.is_ephemeral or not (where.channel_id and where.message_ts):
        return
    is_behind = not request.is_pending or request.digest != target.digest
    if is_behind or not cards.is_known(where.channel_id, where.message_ts):
        with suppress(Unavailable), writing(Actor.system(request.project_id)) as log:
            cards.adopt(log, request, where.channel_id, where.message_ts)
