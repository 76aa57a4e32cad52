"""Keeping the endings that no resumer saw, until one has been told of them."""

from uuid import UUID

from django.db.models import QuerySet

from feedback.client.wire import threads as wire
from feedback.db.statements import ID, insert_all, prepared
from feedback.work.models import LeaseQuerySet
from reviews.models import Ending, Request, Thread

#: The first protocol whose resumers are told of endings.
ENDINGS_PROTOCOL = 2
_MOST_IN_A_CLAIM = 1000


def note_ending(request: Request, state: str, cause: str | None) -> None:
    if request.thread_id is not None:
        insert_all([Ending(request=request, thread_id=request.thread_id, state=state, cause=cause)])


def threads_with_endings() -> LeaseQuerySet[Thread]:
    return Thread.objects.unleased().filter(pk__in=Ending.objects.values("thread"))


def take_endings(thread_id: UUID, token: int) -> list[wire.Ending]:
    """They stay until the holder of this lease gives it up."""
    found = _endings_of(thread_id)
    if found:
        Ending.objects.filter(pk__in=[each.id for each in found]).update(lease_token=token)
    return [wire.Ending(request_id=e.request_id, state=e.state, cause=e.cause) for e in found]


@prepared(ID)
def _endings_of(thread_id: UUID) -> QuerySet[Ending]:
    return Ending.objects.filter(thread=thread_id).order_by("id")[:_MOST_IN_A_CLAIM]


def clear_endings(thread_id: UUID, token: int) -> bool:
    """Whether the thread has others, which this lease's holder was not given."""
    if not _endings_of(thread_id):
        return False
    Ending.objects.filter(thread=thread_id, lease_token=token).delete()
    return Ending.objects.filter(thread=thread_id).exists()
