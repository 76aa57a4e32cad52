"""Which channels and people a project's requests go to."""

from django.conf import settings
from django.db.models import QuerySet

from feedback.access.chats import account_ids_in, account_ids_of, has_account
from feedback.access.models import Member
from feedback.access.queries import active_members
from feedback.contracts import GiveUp
from feedback.log.models import DEFAULT_PROJECT, Project
from feedback.records.visibility import can_read
from notifications.slack.credentials import own_app
from reviews.models import Queue, Request
from reviews.queries import admins_to_place

CHANNEL_NAME = r"#?[\w.-]{1,80}"


def operators_channels() -> dict[str, str]:
    """By project. Each has its own, or its requests would be shown to another's people."""
    named = (each.rpartition("/") for each in settings.SLACK_CHANNELS)
    return {project or DEFAULT_PROJECT: channel for project, _, channel in named}


def usual_channel(project: Project) -> str | None:
    """For queues that name none."""
    app = own_app(project.id)
    return (app.channel or None) if app else operators_channels().get(project.slug)


def channel_of(queue: Queue, project: Project) -> str | None:
    """Everyone reads the usual channel, so it gets nothing of a queue that names its reviewers."""
    rules = queue.rules
    return rules.slack_channel or (None if rules.reviewers else usual_channel(project))


def channels_of(project: Project) -> dict[str, list[str]]:
    """Each channel that a project uses, with the queues that name it."""
    usual = usual_channel(project)
    channels: dict[str, list[str]] = {usual: []} if usual else {}
    for queue in Queue.objects.of(project.id).order_by("name"):
        if named := queue.rules.slack_channel:
            channels.setdefault(named, []).append(queue.name)
    return channels


def places_of(request: Request) -> list[str]:
    """Where an open request belongs: its queue's channel, and its assignee's direct messages.

    Without a channel, it goes to its named reviewers. Until it is placed, it goes to admins too.
    """
    channel = channel_of(request.queue, request.project)
    people = [*admins_to_place(request), *([] if channel else _named_reviewers(request))]
    places = (channel, _slack_id_of(request.assigned_to), *account_ids_in("slack", people).values())
    return list(dict.fromkeys(filter(None, places)))


def has_left(place: str, request: Request) -> bool:
    """Whether a request has gone on to a queue that is closed to those who read a place."""
    if not request.queue.rules.reviewers or request.revision == 1 or place in places_of(request):
        return False
    member = linked_member(request.project, place)
    return member is None or not can_read(member.as_actor("slack"), request.event)


def _named_reviewers(request: Request) -> QuerySet[Member]:
    rules = request.queue.rules
    named = [*rules.reviewers, *(rules.escalate_to if request.is_escalated else ())]
    return active_members().filter(project=request.project_id, email__in=named).order_by("email")


def check_may_post(project: Project, place: str) -> None:
    owners = [slug for slug, channel in operators_channels().items() if channel == place]
    if owners and project.slug not in owners and not own_app(project.id):
        raise GiveUp(f"The operator keeps {place} for another project. Name another channel.")


def linked_member(project: Project, slack_id: str) -> Member | None:
    return active_members().filter(has_account("slack", slack_id), project=project).first()


def _slack_id_of(actor_id: str | None) -> str | None:
    if not actor_id or not actor_id.startswith("member:"):
        return None
    member = active_members().filter(pk=actor_id.removeprefix("member:")).first()
    return account_ids_of(member).get("slack") if member else None
