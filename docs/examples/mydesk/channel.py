import os

import httpx

from feedback.contracts import GiveUp, TryLater


class Pager:
    label = "Pager"
    topics = ("request.escalated", "delivery.stuck")

    def __init__(self, url=None):
        self.url = url or os.environ["PAGER_URL"]

    def send(self, notification):
        page = {
            "dedup_key": str(notification.id),
            "team": notification.to or "on-call",
            "summary": notification.title,
            "details": notification.text,
            "link": notification.url,
        }
        try:
            reply = httpx.post(self.url, json=page, timeout=10)
        except httpx.TransportError:
            raise TryLater("The pager cannot be reached. Check PAGER_URL.") from None
        if reply.status_code == 429 or reply.is_server_error:
            raise TryLater(f"The pager answered {reply.status_code}.")
        if not reply.is_success:
            raise GiveUp(f"The pager answered {reply.status_code}. Check PAGER_URL.")
