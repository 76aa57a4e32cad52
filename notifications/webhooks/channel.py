"""Webhooks as a channel, and as the handler `webhook`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from feedback.client.documents import compact, to_json
from feedback.contracts import GiveUp, Notification
from feedback.db.statements import ID, prepared
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.log.writing import Log
from feedback.routing.handlers import RouteHandler
from feedback.work import outbox
from feedback.work.models import Job
from notifications.handler import NotifyHandler
from notifications.webhooks import actions, sending
from notifications.webhooks.models import Endpoint
from notifications.webhooks.queries import (
    ROUTED_JOB,
    SEND_JOB,
    TEST_JOB,
    endpoints_of,
    ordering_key_of,
)
from notifications.webhooks.topics import is_wanted

_TEST_ENTRY: dict[str, Any] = {"position": None, "type": "webhook.test", "data": {}}


class WebhookChannel:
    name = "webhooks"
    label = "Webhooks"
    page = "webhooks"
    other_lanes = (outbox.lane_of(ROUTED_JOB),)

    @property
    def jobs(self) -> Mapping[str, Callable[[Job], bool]]:
        return {SEND_JOB: sending.send_entry, TEST_JOB: sending.send_test}

    def is_set_up(self, project_id: UUID) -> bool:
        return Endpoint.objects.enabled().filter(project=project_id).exists()

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        for endpoint in _listening(log.actor.project_id):
            wanted = (entry for entry in entries if is_wanted(endpoint.topics, Change.of(entry)))
            outbox.enqueue_all(log, SEND_JOB, [_job_for(endpoint, entry) for entry in wanted])

    def send_test(self, actor: Actor) -> None:
        for endpoint in endpoints_of(actor).enabled():
            actions.send_test(endpoint.name, actor=actor)


@prepared(ID)
def _listening(project_id: UUID) -> QuerySet[Endpoint]:
    endpoints = Endpoint.objects.filter(project=project_id, removed_at=None, is_enabled=True)
    return endpoints.only("name", "topics")


def _job_for(endpoint: Endpoint, entry: Entry) -> Job:
    """The job only points at the entry, so that the outbox holds no copy of users' content."""
    payload = {"to": endpoint.name, "entry": str(entry.id), "type": entry.type}
    return Job(
        about=endpoint.id,
        position=entry.position,
        ordering_key=ordering_key_of(endpoint),
        payload=payload | {"position": entry.position},
    )


class WebhookNotifier:
    label = "webhook"
    topics = ()

    def send(self, notification: Notification) -> None:
        endpoints = Endpoint.objects.stored().filter(project__slug=notification.project)
        endpoint = endpoints.filter(name=notification.to or "").first()
        if endpoint is None:
            raise GiveUp("There is no such endpoint. Add it again, and then retry.")
        entry = dict(notification.entry) if notification.entry else _TEST_ENTRY
        body = entry | {"project": notification.project, "url": notification.url}
        sending.deliver(endpoint, f"msg_{notification.id.hex}", compact(to_json(body)))


def _check_name(project_id: UUID, name: str | None) -> None:
    if not Endpoint.objects.stored().filter(project=project_id, name=name or "").exists():
        raise ValueError("must name one of the project's endpoints, as in webhook:crm")


ROUTE_HANDLER = RouteHandler(
    NotifyHandler(WebhookNotifier()), "Posts the event to this endpoint.", "ENDPOINT", _check_name
)
