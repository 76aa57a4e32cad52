"""Files in the content blocks of messages, as LangChain, MCP and the model providers write them.

LangChain's `content_blocks` leaves Gemini's, MCP's and several others as they are, and the client
does not need LangChain. The shapes differ only in their nesting and their names for four things.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from feedback.client.documents import plain_text
from feedback.client.errors import Invalid
from feedback.client.wire.attachments import (
    MAX_NAME_LENGTH,
    MAX_URL_LENGTH,
    AttachmentDraft,
    Omission,
    is_data_url,
)

_TYPES = (
    *("image", "audio", "video", "file", "document", "text-plain", "media"),
    *("image_url", "audio_url", "video_url", "input_image", "input_audio", "input_file"),
    *("image_generation_call", "container_upload", "resource", "resource_link"),
)
#: Bedrock and Gemini give a block no `type`, and one of these keys.
_UNTYPED = (
    *("image", "audio", "video", "document"),
    *("inline_data", "inlineData", "file_data", "fileData"),
)
_NESTED = (*_TYPES, *_UNTYPED, "source", "s3Location", "extras", "metadata")
_NAMES = ("filename", "name", "title", "display_name", "displayName")
_MEDIA_TYPES = ("mime_type", "media_type", "mimeType")
_DATA = ("base64", "data", "bytes", "blob", "file_data", "result")
_ADDRESSES = ("url", "image_url", "file_url", "uri", "file_uri", "fileUri", "file_id", "fileId")


def is_file_block(block: Any) -> bool:
    if not isinstance(block, Mapping):
        return False
    if "type" in block:
        return block["type"] in _TYPES
    return any(isinstance(block.get(key), Mapping) for key in _UNTYPED)


def file_blocks_in(content: Any) -> Iterator[Mapping[str, Any]]:
    """Those of a message's content, and of the tools' results within it."""
    for block in content if isinstance(content, list) else ():
        if is_file_block(block):
            yield block
        elif isinstance(block, Mapping):
            result = block.get("toolResult", block)
            yield from file_blocks_in(result.get("content") if isinstance(result, dict) else None)


def name_in(block: Mapping[str, Any]) -> str:
    """Its own name or, as most blocks have none, what kind of thing it is."""
    if name := _first(_flattened(block), _NAMES, str):
        return plain_text(name, longest=MAX_NAME_LENGTH)
    said = f"{block.get('type') or [*block]} {_first(_flattened(block), _MEDIA_TYPES, str)}"
    return next((kind for kind in ("image", "audio", "video") if kind in said), "file")


def draft_of_block(block: Mapping[str, Any], **labels: str) -> AttachmentDraft:
    """Never raises, and never opens a path: a customer or a model may have written the block."""
    fields, labels = _flattened(block), {"name": name_in(block), **labels}
    declared = _first(fields, _MEDIA_TYPES, str)
    try:
        typed = {"media_type": declared} if declared else {}
        return AttachmentDraft.from_input(labels | typed | _source_in(fields))
    except Invalid:
        return AttachmentDraft.from_input(labels | {"left_out": Omission.UNREADABLE})


def address_of(url: str) -> dict[str, str]:
    return {"url": url if is_data_url(url) else plain_text(url, longest=MAX_URL_LENGTH)}


def _source_in(fields: dict[str, Any]) -> dict[str, Any]:
    data, encoding = _first(fields, _DATA, str, bytes), fields.get("source_type") or fields["type"]
    if encoding == "content":  # An Anthropic document that is made of text blocks.
        parts = fields.get("content")
        texts = [p.get("text") for p in parts if isinstance(p, dict)] if type(parts) is list else []
        return {"text": "\n\n".join(map(str, filter(None, texts))) or parts}
    if data:
        return {"text" if encoding == "text" else "url" if is_data_url(data) else "data": data}
    if text := _first(fields, ("text",), str):
        return {"text": text}
    address = _first(fields, ("id",) if encoding == "id" else _ADDRESSES, str)
    return address_of(address) if address else {}


def _flattened(block: Mapping[str, Any]) -> dict[str, Any]:
    fields = {"type": None, **block}
    for key in _NESTED:
        if isinstance(inner := block.get(key), Mapping):
            fields |= {name: value for name, value in _flattened(inner).items() if value}
    return fields


def _first(fields: Mapping[str, Any], names: tuple[str, ...], *kinds: type) -> Any:
    found = (fields.get(name) for name in names)
    return next((value for value in found if isinstance(value, kinds) and value), None)
