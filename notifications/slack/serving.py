"""What `serve` does for Slack."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.urls import reverse


@contextmanager
def listening() -> Iterator[None]:
    with ExitStack() as stack:
        if settings.SLACK_BOT_TOKEN:
            _listen(stack)
        yield


def _listen(stack: ExitStack) -> None:
    from notifications.slack import bolt, sockets

    # The first click has no time to wait for Bolt and the views to load.
    bolt.app()
    reverse("slack_events")
    if settings.SLACK_APP_TOKEN:
        socket = sockets.Socket()
        socket.open()
        stack.callback(socket.close)
