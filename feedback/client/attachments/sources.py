"""Reading files from an agent's `attachments`, and from the content blocks of messages.

LangChain, MCP and the model providers each write their own blocks. LangChain's `content_blocks` is
not used, because it leaves Gemini's, MCP's and several others unconverted, and because the client
must work without LangChain.
"""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import IO, Any, TypeAlias

from feedback.client.documents import plain_text, to_json
from feedback.client.errors import Invalid
from feedback.client.wire import limits
from feedback.client.wire.attachments import (
    MAX_NAME_LENGTH,
    MAX_URL_LENGTH,
    AttachmentDraft,
    Omission,
    is_data_url,
)

Content: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[Any]
#: A path, a URL, bytes, an open file, `(name, content)`, `(name, content, media_type)`, a
#: message's content block, or an attachment as `POST /requests` takes it.
FileSource: TypeAlias = Content | tuple[str, Content] | tuple[str, Content, str] | Mapping[str, Any]
Files: TypeAlias = FileSource | Iterable[FileSource]

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_BYTES = (bytes, bytearray, memoryview)


# Content blocks differ only in their nesting, and in their names for four fields.
_TYPES = (
    *("image", "audio", "video", "file", "document", "text-plain", "media"),
    *("image_url", "audio_url", "video_url", "input_image", "input_audio", "input_file"),
    *("image_generation_call", "container_upload", "resource", "resource_link"),
)
#: The blocks of Bedrock and Gemini have no `type`. They have one of these keys instead.
_UNTYPED = (
    *("image", "audio", "video", "document"),
    *("inline_data", "inlineData", "file_data", "fileData"),
)
_NESTED = (*_TYPES, *_UNTYPED, "source", "s3Location", "extras", "metadata")
_NAMES = ("filename", "name", "title", "display_name", "displayName")
_MEDIA_TYPES = ("mime_type", "media_type", "mimeType")
_DATA = ("base64", "data", "bytes", "blob", "file_data", "result")
_ADDRESSES = ("url", "image_url", "file_url", "uri", "file_uri", "fileUri", "file_id", "fileId")


def drafts_of(files: Files | None, *, must_be_readable: bool = True) -> list[AttachmentDraft]:
    """The same files give the same drafts in every process, because they may be fingerprinted."""
    drafts = []
    for index, file in enumerate(_listed(files)):
        try:
            drafts.append(_draft_of(file))
        except Invalid as error:
            raise error.under(f"attachments.{index}") from None
        except (OSError, ValueError) as error:
            if must_be_readable:
                cause = getattr(error, "strerror", None) or str(error)
                where = f"{os.fspath(file)[:200]!r} " if isinstance(file, str | Path) else ""
                raise Invalid.field(
                    f"attachments.{index}", f"{where}cannot be read: {cause}"
                ) from None
            drafts.append(AttachmentDraft(**_labels_of(file), left_out=Omission.UNREADABLE))
        except TypeError as error:
            raise Invalid.field(f"attachments.{index}", str(error)) from None
    return drafts


def _listed(files: Any) -> list[Any]:
    if files is None:
        return []
    is_pair = isinstance(files, tuple) and _is_named(files) and _holds_bytes(files[1])
    is_one = is_pair or _holds_bytes(files) or isinstance(files, str | Mapping | AttachmentDraft)
    if is_one or not isinstance(files, Iterable):
        return [files]
    return sorted(files, key=str) if isinstance(files, Set) else list(files)


def _holds_bytes(content: Any) -> bool:
    return isinstance(content, _BYTES) or hasattr(content, "read")


def _draft_of(file: Any) -> AttachmentDraft:
    if isinstance(file, AttachmentDraft):
        return file
    if _is_file_block(file):
        return draft_of_block(file)
    if isinstance(file, Mapping):
        return AttachmentDraft.from_input(dict(file))
    if isinstance(file, str) and (is_data_url(file) or _URL.match(file)):
        return AttachmentDraft.from_input(_url_source(file))
    if not _is_named(file):
        return AttachmentDraft.from_input(_labels_of(file) | _source_of(file))
    content = to_json(file[1]).encode() if isinstance(file[1], str) else file[1]
    return AttachmentDraft.from_input(_labels_of(file) | _source_of(content))


def _is_named(file: Any) -> bool:
    """Whether it is `(name, content)`, maybe with a type. A checkpoint turns tuples into lists."""
    return isinstance(file, tuple | list) and len(file) in {2, 3} and isinstance(file[0], str)


def _labels_of(file: Any) -> dict[str, Any]:
    if _is_named(file):
        typed = {"media_type": file[2]} if len(file) > 2 and file[2] else {}
        return {"name": plain_text(file[0], longest=MAX_NAME_LENGTH), **typed}
    path = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    if not isinstance(path, str | os.PathLike):
        return {}
    return {"name": plain_text(Path(path).name, longest=MAX_NAME_LENGTH)}


def _source_of(content: Any) -> dict[str, Any]:
    if isinstance(content, _BYTES):
        return _read(io.BytesIO(content))
    if isinstance(content, str | os.PathLike):
        with Path(content).expanduser().open("rb") as file:
            return _read(file)
    if hasattr(content, "read") and hasattr(content, "seekable"):
        return _read(content)
    raise TypeError(
        "must be a path, a URL, bytes, an open file, a (name, content) pair or a content block, "
        f"not {type(content).__name__}"
    )


def _read(file: IO[Any]) -> dict[str, Any]:
    """Read from the start and restore the position, so that a repeated step reads the same."""
    most = limits.MAX_ATTACHMENT_BYTES
    if file.seekable():
        place, size = file.tell(), file.seek(0, os.SEEK_END)
        file.seek(0)
        content = file.read(most + 1)
        file.seek(place)
    else:
        content, size = file.read(most + 1), None
    content = to_json(content).encode() if isinstance(content, str) else content
    if len(content) > most:
        return {"left_out": Omission.TOO_LARGE} | ({"size": size} if size else {})
    return {"data": content}


def _is_file_block(block: Any) -> bool:
    if not isinstance(block, Mapping):
        return False
    if "type" in block:
        return block["type"] in _TYPES
    return any(isinstance(block.get(key), Mapping) for key in _UNTYPED)


def file_blocks_in(content: Any) -> Iterator[Mapping[str, Any]]:
    """The file blocks in a message's content, including those within tools' results."""
    for block in content if isinstance(content, list) else ():
        if _is_file_block(block):
            yield block
        elif isinstance(block, Mapping):
            result = block.get("toolResult", block)
            yield from file_blocks_in(result.get("content") if isinstance(result, dict) else None)


def name_of_block(block: Mapping[str, Any]) -> str:
    """The block's name. Most blocks have none, and are then named for their kind, as "image"."""
    if name := _first(_flattened(block), _NAMES, str):
        return plain_text(name, longest=MAX_NAME_LENGTH)
    said = f"{block.get('type') or [*block]} {_first(_flattened(block), _MEDIA_TYPES, str)}"
    return next((kind for kind in ("image", "audio", "video") if kind in said), "file")


def draft_of_block(block: Mapping[str, Any], **labels: str) -> AttachmentDraft:
    """Never raises or opens a path, because a customer or a model may have written the block."""
    fields, labels = _flattened(block), {"name": name_of_block(block), **labels}
    declared = _first(fields, _MEDIA_TYPES, str)
    try:
        typed = {"media_type": declared} if declared else {}
        return AttachmentDraft.from_input(labels | typed | _source_of_block(fields))
    except Invalid:
        return AttachmentDraft.from_input(labels | {"left_out": Omission.UNREADABLE})


def _url_source(url: str) -> dict[str, str]:
    return {"url": url if is_data_url(url) else plain_text(url, longest=MAX_URL_LENGTH)}


def _source_of_block(fields: dict[str, Any]) -> dict[str, Any]:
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
    return _url_source(address) if address else {}


def _flattened(block: Mapping[str, Any]) -> dict[str, Any]:
    fields = {"type": None, **block}
    for key in _NESTED:
        if isinstance(inner := block.get(key), Mapping):
            fields |= {name: value for name, value in _flattened(inner).items() if value}
    return fields


def _first(fields: Mapping[str, Any], names: tuple[str, ...], *kinds: type) -> Any:
    found = (fields.get(name) for name in names)
    return next((value for value in found if isinstance(value, kinds) and value), None)
