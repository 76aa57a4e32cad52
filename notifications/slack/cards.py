"""The jobs on a request's cards. Each shows how things stand now, whichever entry queued it."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial

from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.chats import account_ids_in
from feedback.access.models import Member
from feedback.client.wire.requests import Priority
from feedback.contracts import GiveUp, NotYet, TryLater
from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import digests, sending
from notifications.slack.display.blocks import Message
from notifications.slack.display.cards import card_for
from notifications.slack.display.notes import alert_on, note
from notifications.slack.models import Card
from notifications.slack.places import check_may_post, has_left, places_of
from reviews.models import Request
from reviews.queries import to_vote_again, yet_to_vote

CARD_JOB = "slack.card"
ALERT_JOB = "slack.alert"
_MOVED_ON = "This request has moved to a queue that only its own reviewers can see."

_VOTES_LAPSED = {"request.revised", "request.vote_lapsed"}


def queue(log: Log, kind: str, request: Request, **payload: str) -> None:
    key = f"slack:{request.id}"
    due_at = _ahead_of_any_backlog(log) if request.priority == Priority.URGENT else None
    outbox.enqueue(
        log, kind, about=request.event_id, payload=payload, ordering_key=key, due_at=due_at
    )


def _ahead_of_any_backlog(log: Log) -> datetime | None:
    """Jobs run in the order in which they fell due, and a flood's can be many seconds behind."""
    due = Job.objects.filter(state=Job.State.PENDING, kind=CARD_JOB, due_at__lte=log.now)
    oldest = due.order_by("due_at").values_list("due_at", flat=True).first()
    return oldest and oldest - timedelta(milliseconds=1)


def refresh(job: Job) -> bool:
    """Post an open request wherever it belongs, and bring every card that it has up to date."""
    request = _request_of(job)
    places = places_of(request) if request.is_pending else []
    elsewhere = _cards_of(request).exclude(place__in=places)
    steps = [partial(_keep_up, card, request) for card in elsewhere]
    has_sent = _do_all([*steps, *(partial(_show_in, place, request) for place in places)])
    # A card that went to one place does not make up for one that never reached another.
    return has_sent and (request.is_pending or not elsewhere.filter(ts="", digest=None).exists())


def alert(job: Job) -> bool:
    """Say in a card's thread that its request is still waiting, or is escalated, or has changed."""
    request, entry_type = _request_of(job), job.payload["entry_type"]
    card = _cards_of(request).filter(place=job.payload["to"]).first()
    if card is None or not request.is_pending:
        return False
    members = _to_alert(request, entry_type)
    if entry_type in _VOTES_LAPSED and not members:
        return False
    if card.digest_id is None:
        return sending.reply_in_thread(card, alert_on(request, entry_type, members))
    with writing(Actor.system(job.project_id)) as log:
        digests.queue_alert(log, card.digest_id, entry_type)
    return False


def _to_alert(request: Request, entry_type: str) -> list[Member]:
    """Of those who can still help to decide."""
    if entry_type in _VOTES_LAPSED:
        return to_vote_again(request)
    members = yet_to_vote(request)
    holder = (request.claimant or request.assigned_to) if entry_type == "request.reminded" else None
    return [
        each for each in members if each.actor_id == holder and account_ids_in("slack", [each])
    ] or members


def adopt(log: Log, request: Request, channel: str, ts: str) -> None:
    """Keep up a copy that someone has clicked: a post that seemed to fail may have worked."""
    if not is_known(channel, ts):
        Card.objects.create(
            project_id=request.project_id,
            request=request,
            placed_at=log.now,
            channel=channel,
            ts=ts,
        )
    queue(log, CARD_JOB, request)


def is_known(channel: str, ts: str) -> bool:
    return Card.objects.filter(channel=channel, ts=ts).exists()


def _request_of(job: Job) -> Request:
    related = ("event", "queue", "project", "thread", "delivery__thread")
    return Request.objects.select_related(*related).get(event=job.about)


def _cards_of(request: Request) -> QuerySet[Card]:
    return Card.objects.filter(request=request).order_by("id")


def _do_all(steps: Iterable[Callable[[], bool]]) -> bool:
    """Trouble in one place does not hold up the others. What may yet pass is tried again."""
    troubles: list[Exception] = []
    has_sent = False
    for step in steps:
        try:
            has_sent |= step()
        except (NotYet, TryLater, GiveUp) as trouble:
            troubles.append(trouble)
    for kind in (TryLater, NotYet, GiveUp):
        if first := next((each for each in troubles if isinstance(each, kind)), None):
            raise first
    return has_sent


def _keep_up(card: Card, request: Request) -> bool:
    if card.digest_id is not None:
        with writing(Actor.system(card.project_id)) as log:
            digests.queue_update(log, card.digest_id)
    elif card.ts:
        is_hidden = bool(card.place) and has_left(card.place, request)
        return sending.show(card, note(_MOVED_ON) if is_hidden else card_for(request))
    return False


def _show_in(place: str, request: Request) -> bool:
    check_may_post(request.project, place)
    is_urgent = request.priority == Priority.URGENT
    card = _cards_of(request).filter(place=place).first()
    if card is None or _needs_placing_again(card, is_urgent=is_urgent):
        card = _place(request, place, is_urgent=is_urgent)
    return card.digest_id is None and _show_in_turn(card, card_for(request), is_urgent=is_urgent)


def _needs_placing_again(card: Card, *, is_urgent: bool) -> bool:
    """Cards that an outage kept back would otherwise arrive as a flood."""
    if card.digest_id is not None:
        return is_urgent
    return not card.ts and card.placed_at < timezone.now() - digests.MINUTE


def _place(request: Request, place: str, *, is_urgent: bool) -> Card:
    """Give a request a card of its own or, past the place's rate, a part of its digest."""
    with writing(Actor.system(request.project_id)) as log:
        folds = not is_urgent and digests.is_flooded(log, place, Card.objects.all())
        card = _cards_of(request).filter(place=place).first() or Card(
            project_id=request.project_id, request=request, place=place
        )
        left, card.placed_at = card.digest_id, log.now
        card.digest = digests.open_in(log, place) if folds else None
        card.save()
        if changed := card.digest_id or left:
            digests.queue_update(log, changed)
    return card


def _show_in_turn(card: Card, message: Message, *, is_urgent: bool) -> bool:
    """Cards that must wait spread out, instead of all asking again each second."""
    try:
        return sending.show(card, message, is_urgent=is_urgent)
    except NotYet as pause:
        ahead = Card.objects.filter(
            project=card.project_id,
            place=card.place,
            placed_at__range=(timezone.now() - digests.MINUTE, card.placed_at),
            request__priority=card.request.priority,
            digest=None,
            ts="",
        )
        raise NotYet(pause.seconds + ahead.exclude(pk=card.pk).count()) from None
