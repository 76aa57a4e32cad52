"""Secrets at rest. `cryptography` is imported on use: many desks store none."""

import base64
import os
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

_NONCE_BYTES = 12


class Unreadable(Exception):
    """It was sealed under another `SECRET_KEY` or for something else, or it has been altered."""


def seal(secret: str, *, meant_for: str) -> str:
    """It opens only for the same `meant_for`, so a copy in another row is of no use."""
    nonce = os.urandom(_NONCE_BYTES)
    sealed = _cipher().encrypt(nonce, secret.encode(), meant_for.encode())
    return base64.b64encode(nonce + sealed).decode()


def unseal(sealed: str, *, meant_for: str) -> str:
    from cryptography.exceptions import InvalidTag

    try:
        stored = base64.b64decode(sealed)
        secret = _cipher().decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], meant_for.encode())
    except (InvalidTag, ValueError):
        raise Unreadable from None
    return str(secret.decode())


def _cipher() -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    derived = salted_hmac("feedback.outbound", "sealing", settings.SECRET_KEY, algorithm="sha256")
    return AESGCM(derived.digest())
