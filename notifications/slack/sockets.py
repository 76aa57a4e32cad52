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
from notifications.slack import api, bolt

logger = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 30


class Socket:
    """Once it has connected, Slack's library keeps it connected."""

    def __init__(self) -> None:
        self._client = SocketModeClient(
            settings.SLACK_APP_TOKEN,
            logger=api.library_logger,
            web_client=api.web_client(),
            concurrency=settings.SLACK_THREADS,
        )
        self._client.socket_mode_request_listeners.append(_answer)
        self._closing = threading.Event()

    def open(self) -> None:
        """In the background: the desk starts whether or not Slack is up."""
        threading.Thread(target=self._connect, name="slack-socket", daemon=True).start()

    def close(self) -> None:
        """Slack then sends clicks to the desk's other processes."""
        self._closing.set()
        self._client.auto_reconnect_enabled = False
        self._client.disconnect()

    def _connect(self) -> None:
        for failures in count(1):
            try:
                self._client.connect_to_new_endpoint()
            except SlackApiError as error:
                logger.warning(
                    "Slack refused FEEDBACK_SLACK_APP_TOKEN: %s", error.response["error"]
                )
            except Exception as error:
                logger.warning("Socket Mode could not reach Slack: %s", error)
            else:
                return
            if self._closing.wait(min(back_off(failures), _LONGEST_WAIT_SECONDS)):
                return


def _answer(client: BaseSocketModeClient, envelope: SocketModeRequest) -> None:
    started = time.time()
    send_response(client, envelope, bolt.answer(envelope.payload), started)
