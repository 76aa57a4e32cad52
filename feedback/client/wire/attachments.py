"""The files that go with a request."""

import hashlib
from base64 import b64decode, b64encode
from functools import cached_property
from typing import Annotated, Any, Self
from urllib.parse import unquote_to_bytes

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from feedback.client.wire.base import Identifier, OpenSet, Text, Wire, known

#: How many files of one request are kept, and how many are at least named.
MAX_ATTACHMENTS = 20
MAX_NAMED_ATTACHMENTS = 100
MAX_NAME_LENGTH = 1000
MAX_URL_LENGTH = 2000

_SOURCES = ("data", "text", "url", "sha256", "left_out")


class Omission(OpenSet):
    """Why a request has only a placeholder for a file."""

    TOO_LARGE = "too_large"
    TOO_MANY = "too_many"
    NO_ROOM = "no_room"
    REFUSED = "refused"
    UNREADABLE = "unreadable"
    NOT_FETCHED = "not_fetched"


class Display(OpenSet):
    IMAGE = "image"
    TEXT = "text"
    PDF = "pdf"
    DOWNLOAD = "download"


def _decoded(data: Any) -> bytes:
    if isinstance(data, bytes):
        return data
    try:
        # Tools wrap lines or drop the padding, and Google's APIs use the alphabet for URLs.
        bare = b"".join(data.encode("ascii").split()).rstrip(b"=")
        return b64decode(bare + b"=" * (-len(bare) % 4), altchars=b"-_", validate=True)
    except (AttributeError, ValueError):
        raise ValueError("must be base64. Text goes in `text`") from None


def _encoded(content: bytes) -> str:
    return b64encode(content).decode()


def is_data_url(text: Any) -> bool:
    return isinstance(text, str) and text[:5].lower() == "data:"


Base64 = Annotated[
    bytes,
    PlainValidator(_decoded),
    PlainSerializer(_encoded, return_type=str),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]


class AttachmentDraft(Wire):
    """A file as it is sent. It has one of `data`, `text`, `url`, `sha256` and `left_out`."""

    name: Annotated[Text, Field(max_length=MAX_NAME_LENGTH)] | None = None
    media_type: Identifier | None = Field(default=None, description="The content overrules it.")
    data: Base64 | None = Field(default=None, repr=False)
    text: Text | None = Field(default=None, repr=False)
    url: Annotated[Text, Field(max_length=MAX_URL_LENGTH)] | None = Field(
        default=None, description="Named, and never fetched. A `data:` URL stands for `data`."
    )
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = Field(
        default=None, description="Of another file in this call, whose content it has."
    )
    left_out: Annotated[Omission, AfterValidator(known)] | None = None
    size: Annotated[int, Field(strict=True, ge=0, lt=2**53)] | None = Field(
        default=None, description="With `left_out`, in bytes."
    )
    role: Identifier | None = Field(default=None, description="Of the message that it came in.")

    @model_validator(mode="before")
    @classmethod
    def _read_data_url(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not is_data_url(fields.get("url")) or "data" in fields:
            return fields
        head, comma, body = fields["url"][5:].partition(",")
        if not comma:
            raise ValueError("has a `data:` URL with no comma before its content")
        declared = head.partition(";")[0]
        data = body if head.lower().endswith(";base64") else unquote_to_bytes(body)
        others = {name: value for name, value in fields.items() if name != "url"}
        return ({"media_type": declared} if declared else {}) | others | {"data": data}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(getattr(self, name) is not None for name in _SOURCES) != 1:
            raise ValueError("give one of `data`, `text`, `url`, `sha256` and `left_out`")
        return self

    @cached_property
    def content(self) -> bytes | None:
        return self.data if self.text is None else self.text.encode()

    @cached_property
    def content_hash(self) -> str | None:
        """None for a placeholder."""
        return self.sha256 if self.content is None else hashlib.sha256(self.content).hexdigest()

    def with_source(self, **source: Any) -> "AttachmentDraft":
        labels = self.model_dump(include={"name", "media_type", "role"}, exclude_none=True)
        return AttachmentDraft(**labels, **source)


class Attachment(Wire):
    """A file as the desk keeps it or, with `left_out`, the placeholder for one."""

    name: str
    media_type: str | None = None
    size: int | None = None
    sha256: str | None = Field(default=None, description="Of what is kept, after masking.")
    shown_as: Display | None = None
    is_masked: bool = Field(default=False, description="The redaction policy changed its text.")
    left_out: Omission | None = None
    url: str | None = None
    role: str | None = Field(default=None, description="Of the message that it came in.")
