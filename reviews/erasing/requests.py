"""Closing what is open on events that are being erased, and letting go of their threads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from feedback.client.errors import ThreadBusy
from feedback.client.wire.requests import RequestState
from feedback.client.wire.threads import Outcome
from feedback.log.restores import counted
from feedback.log.writing import Log
from feedback.provenance.queries import messages_of
from feedback.records import tombstones
from feedback.records.erasure.hooks import ErasureStep
from feedback.records.tombstones import Kind, Name
from reviews.actions.closing import cancel
from reviews.delivery.outcomes import record_outcome
from reviews.delivery.wakeups import wake_resumers
from reviews.erasing import returns
from reviews.live import announce_request
from reviews.models import Delivery, DraftDecision, Ending, Request, Thread
from reviews.models.deliveries import DeliveryQuerySet
from reviews.queries import is_still_paused


def held(project_id: UUID, erasing: ErasureStep) -> Iterable[UUID]:
    """A run that is under way would report its text again, and age alone loses no answer."""
    requests = _requests(project_id, erasing)
    running = Q(thread__lease_ends_at__gt=Now())
    undelivered = Q(delivery__in=Delivery.objects.unsettled() | Delivery.objects.flagged())
    kept = requests.filter(running | undelivered if erasing.by_age else running)
    return kept.values_list("event", flat=True)


def close_and_detach(log: Log, erasing: ErasureStep) -> None:
    requests = _requests(log.actor.project_id, erasing)
    threads = _lock_threads(log, requests, erasing)
    losing = list(_losing_held_messages(threads, requests, erasing))
    said = [name for t in losing for name in returns.names_of_messages(t.name, t.held_messages)]
    tombstones.add(log.actor.project_id, said, log.now)
    for request in requests.select_related("event").order_by("position"):
        if request.state == RequestState.PENDING:
            cancel(log, request, Request.Cause.CANCELLED)
        announce_request(request.project_id, request.id)
    _settle(log, Delivery.objects.filter(request__in=requests))
    Ending.objects.filter(request__in=requests).delete()
    requests.update(thread=None)
    Thread.objects.filter(pk__in=[each.pk for each in losing]).update(held_messages=[])
    _forget(threads, erasing)


def count_requests(project_id: UUID, steps: Sequence[ErasureStep]) -> Iterator[str]:
    counts, drafts, messages = Counter[str](), set[UUID](), dict[UUID, int]()
    for step in steps:
        requests = _requests(project_id, step)
        counts["open"] += requests.filter(state=RequestState.PENDING).count()
        counts["undelivered"] += Delivery.objects.unsettled().filter(request__in=requests).count()
        drafts.update(
            DraftDecision.objects.filter(requests__in=requests).values_list("pk", flat=True)
        )
        threads = _threads(project_id, requests, step).values_list("pk", flat=True)
        losing = _losing_held_messages(list(threads), requests, step)
        messages |= {thread.pk: len(thread.held_messages) for thread in losing}
    yield from counted(counts["open"], "{}, to be cancelled", "open request")
    yield from counted(counts["undelivered"], "{}, never to be delivered", "waiting answer")
    yield from counted(sum(messages.values()), "{}", "held message")
    yield from counted(len(drafts), "{} of a decision", "unsent draft")


def _requests(project_id: UUID, erasing: ErasureStep) -> QuerySet[Request]:
    return Request.objects.filter(project=project_id, event__in=erasing.events)


def _threads(
    project_id: UUID, requests: QuerySet[Request], erasing: ErasureStep
) -> QuerySet[Thread]:
    named = Q(pk__in=requests.values("thread"))
    if erasing.thread_id is not None:
        named |= Q(name=erasing.thread_id)
    return Thread.objects.filter(named, project=project_id)


def _lock_threads(log: Log, requests: QuerySet[Request], erasing: ErasureStep) -> list[UUID]:
    """A lease takes no project lock, so one may have been granted since `held` looked."""
    threads = _threads(log.actor.project_id, requests, erasing)
    locked = list(threads.select_for_update().values_list("pk", flat=True))
    if threads.filter(lease_ends_at__gt=Now()).exists():
        raise ThreadBusy("The thread is being run. Erase again when the run has ended.")
    return locked


def _settle(log: Log, deliveries: DeliveryQuerySet) -> None:
    for delivery in (deliveries.waiting() | deliveries.flagged()).select_related("thread"):
        if delivery.is_flagged:
            facts = {"delivery_id": delivery.id, "request_id": delivery.request_id}
            log.append("delivery.dismissed", about=delivery.request.event_id, facts=facts)
        else:
            record_outcome(log, delivery, Outcome(state="stale"), is_erasure=True)
        wake_resumers(delivery.project_id, delivery.thread.graph)
    if deliveries.exists():
        nameless = Thread.nameless(log.actor.project_id)
        Thread.objects.bulk_create([nameless], ignore_conflicts=True)
        deliveries.update(thread=nameless, lease_token=None, last_error=None, retry_at=None)


def _losing_held_messages(
    thread_ids: list[UUID], requests: QuerySet[Request], erasing: ErasureStep
) -> Iterator[Thread]:
    """They stay behind other subjects' requests. Age alone leaves them behind anyone's."""
    for thread in Thread.objects.filter(pk__in=thread_ids).exclude(held_messages=[]):
        undelivered = Delivery.objects.unsettled().filter(thread=thread)
        holds_them = Q(state=RequestState.PENDING) | Q(delivery__in=undelivered)
        ahead = Request.objects.filter(holds_them, thread=thread)
        waiting = set(ahead.values_list("event__subject_id", flat=True))
        erased = {erasing.scope.subject_id, *requests.values_list("event__subject_id", flat=True)}
        if not waiting or (not erasing.by_age and waiting & {None, *erased}):
            yield thread


def add_tombstones(log: Log, erasing: ErasureStep) -> None:
    """For all that the agent could report again. Age leaves none for a pause that is over."""
    names: list[Name] = []
    requests = _requests(log.actor.project_id, erasing)
    for request in requests.exclude(thread=None).select_related("event", "thread"):
        if not erasing.by_age or is_still_paused(request):
            thread = str(request.event.thread_id)
            names += [(Kind.CONVERSATION, thread), *returns.names_of_pause(request)]
            names += returns.names_of_messages(thread, messages_of(request.event))
            names += returns.names_of_files(thread, request.attachments)
    tombstones.add(log.actor.project_id, names, log.now)


def _forget(thread_ids: list[UUID], erasing: ErasureStep) -> None:
    """Age alone does not take one that may hold a question which was never reported."""
    unused = Thread.objects.filter(
        ~Exists(Request.objects.filter(thread=OuterRef("pk"))), pk__in=thread_ids
    )
    (unused.filter(inspect_at=None) if erasing.by_age else unused).delete()
