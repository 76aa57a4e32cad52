"""What `serve` does for Slack. An admin can connect an app at any time, through any process."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from django.db import Error
from django.urls import reverse

from feedback.db.transactions import borrowed_connection
from notifications.slack.credentials import CallingApp, Credentials, all_credentials

if TYPE_CHECKING:
    from notifications.slack.sockets import Socket

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 3


@contextmanager
def listening() -> Iterator[None]:
    sockets: dict[str, Socket] = {}
    stopping = threading.Event()

    def watch() -> None:
        while not stopping.wait(_EVERY_SECONDS):
            _sync_sockets(sockets)

    _sync_sockets(sockets)
    threading.Thread(target=watch, name="slack-apps", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        for socket in list(sockets.values()):
            socket.close()


def _sync_sockets(sockets: dict[str, "Socket"]) -> None:
    """Hold one socket for each app-level token."""
    try:
        with borrowed_connection():
            apps = all_credentials()
    except Error as error:
        logger.info("The Slack apps could not be read: %s", error)
        return
    if apps:
        _preload()
    wanted: defaultdict[str, list[Credentials]] = defaultdict(list)
    for app in (each for each in apps if each.app_token):
        wanted[app.app_token].append(app)
    for token in sockets.keys() - wanted.keys():
        sockets.pop(token).discard()
    for token, known_as in wanted.items():
        if token in sockets:
            sockets[token].sender = CallingApp(known_as)
        else:
            sockets[token] = _opened(CallingApp(known_as))


def _preload() -> None:
    """The first click has no time to wait for Bolt and the views to load."""
    from notifications.slack import bolt  # It loads Slack's libraries.

    bolt.app()
    reverse("slack_events")


def _opened(sender: CallingApp) -> "Socket":
    from notifications.slack.sockets import Socket  # It loads Slack's libraries.

    socket = Socket(sender)
    socket.open()
    return socket
