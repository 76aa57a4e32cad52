"""Which channels and people a project's requests go to."""

from django.db.models import QuerySet

from feedback.access.chats import account_ids_in
from feedback.access.models import Member
from feedback.access.queries import active_members
from feedback.log.models import Project
from feedback.records.visibility import can_read
from notifications.chat.accounts import linked_member
from notifications.chat.protocol import Chat
from reviews.models import Queue, Request
from reviews.queries import admins_to_place


def channel_of(chat: Chat, queue: Queue, project: Project) -> str | None:
    """Everyone reads the usual channel, so it gets nothing of a queue that names its reviewers."""
    rules = queue.rules
    return rules.channel_in(chat.name) or (None if rules.reviewers else chat.usual_channel(project))


def channels_of(chat: Chat, project: Project) -> dict[str, list[str]]:
    """Each channel that a project uses, with the queues that name it."""
    usual = chat.usual_channel(project)
    channels: dict[str, list[str]] = {usual: []} if usual else {}
    for queue in Queue.objects.of(project.id).order_by("name"):
        if named := queue.rules.channel_in(chat.name):
            channels.setdefault(named, []).append(queue.name)
    return channels


def places_of(chat: Chat, request: Request) -> list[str]:
    """Where an open request belongs: its queue's channel, and its assignee's direct messages.

    If the queue has no channel, the request goes to the queue's named reviewers. While the request
    waits to be placed in a queue, it goes to admins too.
    """
    channel = channel_of(chat, request.queue, request.project)
    people = [*_assignee(request), *admins_to_place(request)]
    people += [] if channel else _named_reviewers(request)
    return [*dict.fromkeys(filter(None, (channel, *account_ids_in(chat.name, people).values())))]


def is_hidden_from(chat: Chat, place: str, request: Request) -> bool:
    """Whether a request has moved to a queue that is closed to the people who read a place."""
    if not request.queue.rules.reviewers or request.revision == 1:
        return False
    if place in places_of(chat, request):
        return False
    member = linked_member(chat, request.project, place)
    return member is None or not can_read(member.as_actor(chat.name), request.event)


def _assignee(request: Request) -> list[Member]:
    kind, _, member_id = (request.assigned_to or "").partition(":")
    return [*active_members().filter(pk=member_id)] if kind == "member" else []


def _named_reviewers(request: Request) -> QuerySet[Member]:
    rules = request.queue.rules
    named = [*rules.reviewers, *(rules.escalate_to if request.is_escalated else ())]
    return active_members().filter(project=request.project_id, email__in=named).order_by("email")
