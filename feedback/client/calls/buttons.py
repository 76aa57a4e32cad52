"""Tokens for the thumbs up / thumbs down button."""

from typing import Any

from feedback.client.calls.base import Calls, given
from feedback.client.connection import Call
from feedback.client.wire.buttons import Button, ButtonToken


class ButtonCalls(Calls):
    def button_token(
        self,
        /,
        *,
        artifact_type: str,
        artifact_id: str,
        artifact_version: int | str,
        producer: str,
        task_type: str,
        **fields: Any,
    ) -> ButtonToken:
        """A token with which a browser can vote on one artifact, and do nothing else.

        `fields` are `actor` (the end user), `subject_id`, `thread_id`, `partition_key` and
        `expires_in`.
        """
        button = {
            "artifact_type": artifact_type,
            "artifact_id": artifact_id,
            "artifact_version": artifact_version,
            "producer": producer,
            "task_type": task_type,
            **fields,
        }
        body = Button.from_input(given(button)).as_input()
        return self._line().send(Call("POST", "/button-tokens", ButtonToken.from_reply, body))
