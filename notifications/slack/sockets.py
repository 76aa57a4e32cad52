"""Socket Mode, for a desk that Slack cannot reach."""

import logging
import threading
import time
from itertools import count

from django.conf import settings
from slack_bolt.adapter.socket_mode.internals import send_response
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.client import BaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from feedback.domain.retries import back_off
from notifications.slack import bolt, transport
from notifications.slack.credentials import CallingApp

logger = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 30


class Socket:
    """One app's socket. Once it has connected, Slack's library keeps it connected."""

    def __init__(self, sender: CallingApp) -> None:
        self.sender = sender
        self._client = SocketModeClient(
            sender.credentials.app_token,
            logger=transport.library_logger,
            web_client=transport.web_client(),
            concurrency=settings.SLACK_THREADS,
        )
        self._client.socket_mode_request_listeners.append(self._answer)
        self._closing = threading.Event()

    def open(self) -> None:
        """Connect in the background, so that the desk starts whether or not Slack is up."""
        threading.Thread(target=self._connect, name="slack-socket", daemon=True).start()

    def close(self) -> None:
        """Slack then sends clicks to the desk's other processes."""
        self._closing.set()
        self._client.auto_reconnect_enabled = False
        self._client.disconnect()

    def discard(self) -> None:
        """Close, and end the library's threads too. A process that is ending need only close."""
        self.close()
        threading.Thread(target=self._client.close, name="slack-discard", daemon=True).start()

    def _connect(self) -> None:
        for failures in count(1):
            try:
                self._client.connect_to_new_endpoint()
            except SlackApiError as error:
                cure = self.sender.credentials.how_to_set("app_token")
                logger.warning(
                    "Slack refused Socket Mode: %s. %s a new app-level token.",
                    error.response["error"],
                    cure,
                )
            except Exception as error:
                logger.warning("Socket Mode could not reach Slack: %s", error)
            else:
                return
            if self._closing.wait(min(back_off(failures), _LONGEST_WAIT_SECONDS)):
                return

    def _answer(self, client: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
        started = time.time()
        send_response(client, envelope, bolt.answer(self.sender, envelope.payload), started)
