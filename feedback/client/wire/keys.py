"""What the desk tells a key about itself."""

import hashlib

from pydantic import Field

from feedback.client.wire.base import Wire


class OwnKey(Wire):
    fingerprints: list[str] = Field(
        description="One for each secret that the key has had: the SHA-256 of the secret's "
        "SHA-256, both in hex, cut to 32 characters."
    )


def fingerprint_of_hash(secret_hash: str) -> str:
    """Names a secret without giving away the secret, or the hash that the desk stores it by."""
    return hashlib.sha256(secret_hash.encode()).hexdigest()[:32]


def fingerprint_of_secret(secret: str) -> str:
    return fingerprint_of_hash(hashlib.sha256(secret.encode()).hexdigest())
