"""A source's secrets, and checking a message against them."""

import base64
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress

from standardwebhooks import Webhook, WebhookVerificationError

from feedback.client.errors import Unauthorized, Unavailable
from feedback.outbound.sealing import Unreadable, seal, unseal
from feedback.sources.models import Source

#: Each header's pattern, and its description. An id has to fit in an idempotency key.
HEADERS = {
    "webhook-id": (r"[!-~]{1,200}", "1 to 200 visible ASCII characters"),
    "webhook-timestamp": (r"[0-9]{1,10}", "whole seconds since 1970"),
    "webhook-signature": (r"[ -~]{1,2000}", "signatures such as `v1,BASE64`, with spaces between"),
}


class Unverified(Unauthorized):
    title = "The message could not be verified"


def new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def seal_secret(source: Source, secret: str) -> str:
    return seal(secret, meant_for=meant_for(source))


def has_secret(source: Source, secret: str) -> bool:
    return secrets.compare_digest(_opened(source, source.sealed_secret) or "", secret)


def verify(source: Source, headers: Mapping[str, str], body: bytes) -> str:
    """Returns the message's id, if the source signed these bytes within five minutes of now."""
    signed = {name: _header(headers, name) for name in HEADERS}
    for secret in _secrets_of(source):
        try:
            Webhook(secret).verify(body, signed, json_parse=False)
        except WebhookVerificationError as error:
            if "timestamp" in str(error):
                cause = "is more than 5 minutes from the desk's clock. Sign each try anew."
                raise Unverified(f"webhook-timestamp: {cause}") from None
        else:
            return signed["webhook-id"]
    raise Unverified("webhook-signature: does not match this body and this source's secret.")


def _header(headers: Mapping[str, str], name: str) -> str:
    form, in_words = HEADERS[name]
    if name not in headers:
        raise Unverified(f"{name}: this header is required.")
    if not re.fullmatch(form, headers[name]):
        raise Unverified(f"{name}: must be {in_words}.")
    return headers[name]


def _secrets_of(source: Source) -> list[str]:
    current = _opened(source, source.sealed_secret)
    if current is None:
        raise Unavailable("The desk cannot read this source's secret. An admin must rotate it.")
    old = _opened(source, source.sealed_old_secret) if source.is_overlapping else None
    return [current, old] if old else [current]


def _opened(source: Source, sealed: str | None) -> str | None:
    with suppress(Unreadable):
        return unseal(sealed or "", meant_for=meant_for(source))
    return None


def meant_for(source: Source) -> str:
    return f"source {source.id}"
