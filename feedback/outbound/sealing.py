"""Secrets at rest. `cryptography` is imported on use, since many processes never need it."""

import base64
import os
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

#: The advice for a secret that does not open. It loses nothing, so it comes before any other.
HOW_TO_RESEAL = (
    "If FEEDBACK_SECRET_KEY has changed, add the earlier key to FEEDBACK_SECRET_KEY_FALLBACKS, "
    "and run `feedback-desk reseal`."
)

_NONCE_BYTES = 12


class Unreadable(Exception):
    """The secret was sealed under a key that is no longer set, or for another row, or altered."""


def seal(secret: str, *, meant_for: str, password: str = "") -> str:
    """Encrypt a secret. It opens only with the same `meant_for`, so it cannot be moved.

    A `password` becomes part of the key, so that the desk's own key is not enough to open it.
    """
    nonce = os.urandom(_NONCE_BYTES)
    cipher = _cipher(settings.SECRET_KEY, password)
    sealed = cipher.encrypt(nonce, secret.encode(), meant_for.encode())
    return base64.b64encode(nonce + sealed).decode()


def unseal(sealed: str, *, meant_for: str, password: str = "") -> str:
    from cryptography.exceptions import InvalidTag

    for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS):
        with suppress(InvalidTag, ValueError):
            stored = base64.b64decode(sealed)
            nonce, body = stored[:_NONCE_BYTES], stored[_NONCE_BYTES:]
            return str(_cipher(key, password).decrypt(nonce, body, meant_for.encode()).decode())
    raise Unreadable


def reseal(sealed: str, *, meant_for: str) -> str:
    """The same secret under the present key."""
    return seal(unseal(sealed, meant_for=meant_for), meant_for=meant_for)


def _cipher(key: str | bytes, password: str) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    derived = salted_hmac("feedback.outbound", f"sealing{password}", key, algorithm="sha256")
    return AESGCM(derived.digest())
