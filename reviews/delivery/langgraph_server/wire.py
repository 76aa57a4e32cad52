"""Servers, as the API takes and shows them."""

import re
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Text, Wire
from feedback.outbound.names import check_name
from feedback.outbound.transport import parse_url


def _check_url(text: str) -> str:
    url = parse_url(text)
    if url.userinfo or "?" in text or "#" in text:
        raise ValueError("must hold no user, password, query or fragment")
    return str(url).rstrip("/")


def _check_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", key.strip()):
        raise ValueError("must be up to 4096 ASCII characters, without spaces")
    return key.strip()


class ServerName(Wire):
    name: Annotated[str, AfterValidator(check_name)]


class ServerDraft(Wire):
    url: Annotated[Text, Field(max_length=2000), AfterValidator(_check_url)]
    key: Annotated[str, AfterValidator(_check_key)] | None = Field(
        default=None,
        repr=False,
        description="Never shown again. Left out, the stored key stays; `null` removes it.",
    )


class ShownServer(Wire):
    name: str
    url: str
    has_key: bool
    graph: str = Field(description="The `graph_id` of its requests.")
    scanned_at: datetime | None = Field(description="When it last listed its threads in full.")
    problem: str | None = Field(description="Why the latest scan failed.")
