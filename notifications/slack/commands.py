"""`/desk`. Only the person who typed it sees the answer."""

from feedback.access.chats import has_account
from feedback.access.guards import require_not_suspended
from feedback.access.queries import active_members
from feedback.client.errors import Unauthorized
from notifications.slack import linking
from notifications.slack.addresses import public_url
from notifications.slack.credentials import Sender
from notifications.slack.display.blocks import Message
from notifications.slack.display.notes import note, waiting_list
from notifications.slack.payloads import Command
from reviews.presentation.listing import Listing

_USAGE = "/desk lists the requests that wait for you. /desk link CODE links your Slack account."
_HOW_TO_LINK = "To link your Slack account, sign in to the console and get a code there."


def handle(command: Command, sender: Sender) -> Message:
    match command.text.split():
        case []:
            return _waiting_for(command.user_id, sender)
        case ["link"]:
            return note(_HOW_TO_LINK, public_url("slack_account"))
        case ["link", code]:
            return _link(command, code, sender)
    return note(_USAGE)


def _waiting_for(slack_id: str, sender: Sender) -> Message:
    members = active_members().filter(has_account("slack", slack_id), project__in=sender.projects)
    try:
        for member in members:
            require_not_suspended(member)
    except Unauthorized as error:
        return note(error.detail, public_url("account_login"))
    lists = {
        member.project: Listing("mine").requests(member.as_actor("slack"))
        for member in members.select_related("project").order_by("project__slug")
    }
    if not lists:
        return note(
            f"You are not linked to any member. {_HOW_TO_LINK}", public_url("slack_account")
        )
    return waiting_list(lists)


def _link(command: Command, code: str, sender: Sender) -> Message:
    name = (
        f"{command.user_name} in {command.team_domain}"
        if command.team_domain
        else command.user_name
    )
    member = linking.enter_code(code, slack_id=command.user_id, slack_name=name, sender=sender)
    if member is None:
        return note(
            "That code is wrong, used or too old. Get a new one.", public_url("slack_account")
        )
    said = f"One more step: confirm in the console, as {member}, that {command.user_id} is you."
    return note(said, public_url("slack_account", member.project))
