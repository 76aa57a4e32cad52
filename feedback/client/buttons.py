"""Tokens for the thumbs up / thumbs down button."""

from collections.abc import Callable
from typing import Any

from feedback.client.connection import Call, Line
from feedback.client.documents import to_json
from feedback.client.wire.buttons import Button, ButtonToken


class ButtonCalls:
    """Part of a manager."""

    _line: Callable[[], Line]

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
        given = {
            "artifact_type": artifact_type,
            "artifact_id": artifact_id,
            "artifact_version": artifact_version,
            "producer": producer,
            "task_type": task_type,
            **{name: value for name, value in fields.items() if value is not None},
        }
        body = Button.from_input(to_json(given)).as_input()
        return self._line().send(Call("POST", "/button-tokens", ButtonToken.from_reply, body))
