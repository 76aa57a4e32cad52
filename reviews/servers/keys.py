"""A server's key at rest. `cryptography` is imported on use: most desks store no server."""

import base64
import os
from typing import Any

from django.conf import settings
from django.utils.crypto import salted_hmac

from feedback.client.errors import Misconfigured
from reviews.servers.models import Server

_NONCE_BYTES = 12


def seal(key: str, server: Server) -> str:
    nonce = os.urandom(_NONCE_BYTES)
    sealed = _cipher().encrypt(nonce, key.encode(), _meant_for(server))
    return base64.b64encode(nonce + sealed).decode()


def key_of(server: Server) -> str | None:
    if server.sealed_key is None:
        return None
    from cryptography.exceptions import InvalidTag

    try:
        stored = base64.b64decode(server.sealed_key)
        key = _cipher().decrypt(stored[:_NONCE_BYTES], stored[_NONCE_BYTES:], _meant_for(server))
    except (InvalidTag, ValueError):
        raise Misconfigured(
            "Its key cannot be decrypted. If FEEDBACK_SECRET_KEY has changed, enter the key again."
        ) from None
    return str(key.decode())


def _meant_for(server: Server) -> bytes:
    """So that a key opens for no other row and no other address."""
    return f"{server.id} {server.url}".encode()


def _cipher() -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    derived = salted_hmac("reviews.servers", "keys", settings.SECRET_KEY, algorithm="sha256")
    return AESGCM(derived.digest())
