"""Slack as one of the desk's channels."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from uuid import UUID, uuid5

from feedback.client.errors import Conflict
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry, Project
from feedback.log.writing import Log, writing
from feedback.routing.handlers import LANE_PREFIX as HANDLER_LANE
from feedback.work import outbox
from feedback.work.models import Job
from notifications.slack import cards, digests, erasing, replies, sending, stuck
from notifications.slack.addresses import public_url
from notifications.slack.credentials import is_connected
from notifications.slack.display.notes import ALERTS, note
from notifications.slack.models import Card
from notifications.slack.places import channels_of, check_may_post, places_of
from notifications.stuck.alerts import alerts_among
from reviews.models import Request

TEST_JOB = "slack.test"


class Slack:
    name = "slack"
    label = "Slack"
    page = "slack"
    other_lanes = (f"{HANDLER_LANE}slack",)

    @property
    def jobs(self) -> Mapping[str, Callable[[Job], bool]]:
        return {
            cards.CARD_JOB: cards.refresh,
            cards.ALERT_JOB: cards.alert,
            digests.DIGEST_JOB: digests.refresh,
            replies.REPLY_JOB: replies.send,
            erasing.UNNAME_JOB: erasing.unname,
            stuck.ADDRESS_JOB: stuck.address,
            stuck.SEND_JOB: stuck.send,
            TEST_JOB: _post_test,
        }

    def is_set_up(self, project_id: UUID) -> bool:
        return is_connected(project_id) and bool(channels_of(Project.objects.get(pk=project_id)))

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        types_by_event: defaultdict[UUID, set[str]] = defaultdict(set)
        for entry in entries:
            if entry.type.startswith(("request.", "delivery.")) or entry.type.endswith(".erased"):
                types_by_event[entry.about].add(entry.type)
        if not types_by_event or not is_connected(log.actor.project_id):
            return
        erasing.notice_erased_members(log, entries)
        for alert_id in alerts_among(entries):
            outbox.enqueue(log, stuck.ADDRESS_JOB, about=alert_id)
        changed = Request.objects.filter(event__in=types_by_event)
        for request in changed.select_related("queue", "project"):
            _queue_for(log, request, types_by_event[request.event_id])

    def send_test(self, actor: Actor) -> None:
        actor.require(Permission.MANAGE)
        if not self.is_set_up(actor.project_id):
            raise Conflict("Slack needs an app and a channel first.")
        with writing(actor) as log:
            for place in channels_of(Project.objects.get(pk=actor.project_id)):
                about = uuid5(actor.project_id, place)
                outbox.enqueue(log, TEST_JOB, about=about, payload={"to": place})


def _queue_for(log: Log, request: Request, entry_types: set[str]) -> None:
    if "request.filed" in entry_types and not request.is_pending:
        return
    places = places_of(request)
    if places or Card.objects.filter(request=request).exists():
        cards.queue(log, cards.CARD_JOB, request)
    for entry_type in entry_types & ALERTS.keys() if request.is_pending else ():
        for place in places:
            cards.queue(log, cards.ALERT_JOB, request, entry_type=entry_type, to=place)


def _post_test(job: Job) -> bool:
    check_may_post(job.project, job.payload["to"])
    said = f"This is a test from Feedback Desk. The project {job.project} posts here."
    sending.post(job.project_id, job.payload["to"], note(said, public_url("inbox", job.project)))
    return True
