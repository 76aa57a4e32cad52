"""Living under the path of `FEEDBACK_PUBLIC_URL`, whether or not the proxy strips it."""

from typing import Any

from django.conf import settings
from django.contrib.messages.storage.fallback import FallbackStorage
from django.http import HttpResponseBase

from feedback.site.gateway import Message

_MESSAGES_COOKIE = "messages"


def without_base_path(scope: Message) -> Message:
    """Routes are matched without it, and Django puts it back in each address that it writes."""
    base, path = settings.BASE_PATH, scope.get("path", "")
    if base and f"{path}/".startswith(f"{base}/"):
        return {**scope, "path": path.removeprefix(base) or "/"}
    return scope


class MessagesWithinBasePath(FallbackStorage):
    """Django has a setting for the path of each of its cookies but this one."""

    def update(self, response: HttpResponseBase) -> list[Any] | None:
        unstored = super().update(response)
        if _MESSAGES_COOKIE in response.cookies:
            response.cookies[_MESSAGES_COOKIE]["path"] = settings.SESSION_COOKIE_PATH
        return unstored
