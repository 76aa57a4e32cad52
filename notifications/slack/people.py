"""Who clicked. A signature shows that Slack sent it, and says nothing of the person's rights."""

from feedback.access.chats import has_account
from feedback.access.guards import require_not_suspended
from feedback.access.models import Member
from feedback.client.errors import DeskError, Forbidden, NotFound, StaleDigest
from feedback.domain.actors import Actor
from notifications.slack.addresses import public_url
from notifications.slack.credentials import Sender
from notifications.slack.payloads import Target
from notifications.slack.places import linked_member
from reviews.actions.outcomes import already_closed
from reviews.models import Request, Revision

CHANGED = "This request has changed since that was shown, so nothing was sent. Read it again."


class NotLinked(Forbidden):
    pass


def request_at(target: Target, sender: Sender) -> Request:
    found = Request.objects.select_related("event", "queue", "project").filter(pk=target.request)
    if request := found.filter(project__in=sender.projects).first():
        return request
    raise NotFound("This desk has no such request, so nothing was sent.")


def actor_for(slack_id: str, request: Request) -> Actor:
    if member := linked_member(request.project, slack_id):
        require_not_suspended(member)
        return member.as_actor("slack")
    if Member.objects.filter(has_account("slack", slack_id), project=request.project_id).exists():
        raise Forbidden("Your access to this project has been taken away, so nothing was sent.")
    raise NotLinked(
        "Your Slack account is not linked to a member of this project, so nothing was sent. "
        "If you are a member, sign in to the console and link it there."
    )


def revision_seen(request: Request, target: Target) -> Revision:
    if seen := request.revisions.filter(digest=target.digest).first():
        return seen
    raise out_of_date(request)


def out_of_date(request: Request) -> DeskError:
    return StaleDigest(CHANGED) if request.is_pending else already_closed(request)


def explain(error: DeskError, request: Request) -> tuple[str, str]:
    """What to tell someone who was refused, and where to send them."""
    if isinstance(error, NotLinked):
        return error.detail, public_url("slack_account", request.project)
    return CHANGED if isinstance(error, StaleDigest) else error.detail, request.url
