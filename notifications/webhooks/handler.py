"""The handler `webhook`."""

from typing import Any
from uuid import UUID

from feedback.client.documents import compact, to_json
from feedback.contracts import GiveUp, Notification
from feedback.routing.handlers import Offer
from notifications.handler import Notify
from notifications.webhooks.models import Endpoint
from notifications.webhooks.sending import deliver

_TEST: dict[str, Any] = {"position": None, "type": "webhook.test", "data": {}}


class WebhookNotes:
    label = "webhook"
    topics = ()

    def send(self, notification: Notification) -> None:
        endpoints = Endpoint.objects.stored().filter(project__slug=notification.project)
        endpoint = endpoints.filter(name=notification.to or "").first()
        if endpoint is None:
            raise GiveUp("There is no such endpoint. Add it again, and then retry.")
        entry = dict(notification.entry) if notification.entry else _TEST
        body = entry | {"project": notification.project, "url": notification.url}
        deliver(endpoint, f"msg_{notification.id.hex}", compact(to_json(body)))


def _check(project_id: UUID, name: str | None) -> None:
    if not Endpoint.objects.stored().filter(project=project_id, name=name or "").exists():
        raise ValueError("must name one of the project's endpoints, as in webhook:crm")


OFFER = Offer(Notify(WebhookNotes()), "Posts the event to this endpoint.", "ENDPOINT", _check)
