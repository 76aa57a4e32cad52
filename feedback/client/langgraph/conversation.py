"""The last messages before a pause, for reviewers of an agent that records no reasons."""

import logging
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from feedback.client.attachments.blocks import draft_of_block, file_blocks_in, name_in
from feedback.client.documents import plain_text, to_json
from feedback.client.masks import mask_credentials
from feedback.client.wire.attachments import MAX_ATTACHMENTS, AttachmentDraft
from feedback.client.wire.provenance import MAX_TOOL_CALLS, Message
from feedback.client.xai.trimming import Body, trimmed_messages

logger = logging.getLogger(__name__)

_ROLES = ((HumanMessage, "user"), (AIMessage, "assistant"), (ToolMessage, "tool"))
_LONGEST_NAME = 200
# Far past what is kept, so that a credential which is cut here is dropped with the rest.
_LONGEST_TEXT = 50_000


def last_messages(values: Any, *, count: int, prompt: Any) -> list[Message]:
    """From the state's `messages`. Never raises: the question matters more than its background."""
    try:
        said = [_said(each) for each in _recent(values, count)]
        trimmed = trimmed_messages(said, mask_credentials, beside=prompt) if said else []
        return [Message.from_input(each) for each in trimmed]
    except Exception as error:
        logger.info("The state's messages are not sent: reading them raised %s", type(error))
        return []


def last_files(values: Any, *, count: int) -> list[AttachmentDraft]:
    """Those of the same messages. The latest message's come first, in case not all of them fit."""
    try:
        return [
            draft_of_block(block, role=_role_of(message))
            for message in reversed(_recent(values, count))
            for block in file_blocks_in(message.content)
        ]
    except Exception as error:
        logger.info("The messages' files are not sent: reading them raised %s", type(error))
        return []


def _recent(values: Any, count: int) -> list[BaseMessage]:
    held = values.get("messages") if isinstance(values, Mapping) else None
    if not count or not isinstance(held, Sequence) or isinstance(held, str):
        return []
    # A system prompt is the author's own, and no part of the conversation.
    recent = convert_to_messages(held[-2 * count :])
    return [each for each in recent if not isinstance(each, SystemMessage)][-count:]


def _role_of(message: BaseMessage) -> str:
    role = next((role for kind, role in _ROLES if isinstance(message, kind)), None)
    return role or _name(getattr(message, "role", message.type)) or "?"


def _said(message: BaseMessage) -> Body:
    blocks = islice(file_blocks_in(message.content), MAX_ATTACHMENTS)
    calls = message.tool_calls[:MAX_TOOL_CALLS] if isinstance(message, AIMessage) else []
    said: Body = {
        "role": _role_of(message),
        "files": [_name(name_in(block)) or "file" for block in blocks],
        "text": plain_text(message.text, longest=_LONGEST_TEXT),
        "tool_calls": [
            {
                "name": _name(call["name"]) or "?",
                "args": to_json(call["args"]),
                "id": _name(call["id"]),
            }
            for call in calls
        ],
    }
    if isinstance(message, ToolMessage):
        said["name"], said["tool_call_id"] = _name(message.name), _name(message.tool_call_id)
        said["is_error"] = message.status == "error"
    return said


def _name(text: str | None) -> str | None:
    return plain_text(text, longest=_LONGEST_NAME) if text and text.strip() else None
