"""Keys, tokens and links. They are 256 random bits, so a fast hash is enough to store them by."""

import hashlib
import json
import secrets

from django.utils.crypto import salted_hmac

KEY_PREFIX = "fdk_"
TOKEN_PREFIX = "fdp_"  # noqa: S105
_SHOWN_LENGTH = 10


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def prefix_of(secret: str) -> str:
    """Enough to tell keys apart by."""
    return secret[:_SHOWN_LENGTH]


def fingerprint_of(value: object) -> str:
    """Tells whether JSON has changed. It is keyed, so it gives away no secret that is in there."""
    return salted_hmac(__name__, json.dumps(value), algorithm="sha256").hexdigest()[:32]
