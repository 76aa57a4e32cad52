"""Making, rotating and publishing keys, and signing with the current one.

The libraries are imported on use: most processes never sign.
"""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import IntegrityError
from django.db.models import QuerySet
from django.utils import timezone

from feedback.client.errors import Conflict, NotFound
from feedback.client.signatures import ALGORITHM
from feedback.db.statements import prepared
from feedback.db.transactions import atomic_write
from feedback.outbound import sealing
from feedback.signing.models import SigningKey

CURE_FOR_A_LOCKED_KEY = (
    f"{sealing.HOW_TO_RESEAL} If that key is lost, make a new signing key with "
    "`feedback-desk signingkeys --rotate`."
)


class Signer:
    """The current key, decrypted. Only the constructor can fail, so call it before other work."""

    def __init__(self) -> None:
        key = current_key()
        try:
            private = sealing.unseal(key.sealed_private_key, meant_for=meant_for(key))
        except sealing.Unreadable:
            said = f"The desk's signing key cannot be opened. {CURE_FOR_A_LOCKED_KEY}"
            raise Conflict(said) from None
        self._id, self._private = key.id, bytes.fromhex(private)

    def sign(self, claims: Mapping[str, Any], *, kind: str) -> str:
        """A JWT. Its `kind` keeps what was signed for one purpose from passing for another."""
        import jwt
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        key = Ed25519PrivateKey.from_private_bytes(self._private)
        issued = {"iss": settings.PUBLIC_URL, "iat": timezone.now(), **claims}
        return jwt.encode(issued, key, ALGORITHM, headers={"kid": self._id, "typ": kind})


def meant_for(key: SigningKey) -> str:
    return f"signing-key:{key.id}"


def current_key() -> SigningKey:
    """The key that signs. One is made if there is none."""
    while not (found := _current()):
        _replace(SigningKey.objects.none())
    return found[0]


@prepared()
def _current() -> QuerySet[SigningKey]:
    return SigningKey.objects.filter(is_current=True)


def rotate() -> None:
    """Sign with a new key. What the earlier keys signed still verifies."""
    _replace(SigningKey.objects.filter(is_current=True))


def revoke(key_id: str) -> None:
    """Revoke a leaked key. All that it signed is void, since a forger can claim any date."""
    key = SigningKey.objects.filter(pk=key_id)
    if not key.exists():
        raise NotFound("There is no such signing key. `feedback-desk signingkeys` lists them.")
    with atomic_write():
        retire(key)
        key.filter(revoked_at=None).update(revoked_at=timezone.now())
    current_key()


def retire(keys: QuerySet[SigningKey]) -> None:
    keys.update(is_current=False, sealed_private_key="")


def _replace(keys: QuerySet[SigningKey]) -> None:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    private = Ed25519PrivateKey.generate()
    public = private.public_key().public_bytes_raw()
    new = SigningKey(id=hashlib.sha256(public).hexdigest()[:32], public_key=public.hex())
    new.created_at = timezone.now()
    new.sealed_private_key = sealing.seal(
        private.private_bytes_raw().hex(), meant_for=meant_for(new)
    )
    # If another process has just made a key, that one will do.
    with suppress(IntegrityError), atomic_write():
        retire(keys)
        new.save(force_insert=True)


def published_keys() -> dict[str, Any]:
    """A JSON Web Key Set, newest first. `revoked` only lets a checker say why a key is missing."""
    current_key()
    keys = SigningKey.objects.order_by("-created_at")
    return {
        "keys": [_as_jwk(key) for key in keys if key.revoked_at is None],
        "revoked": [key.id for key in keys if key.revoked_at is not None],
    }


def _as_jwk(key: SigningKey) -> dict[str, str]:
    x = urlsafe_b64encode(bytes.fromhex(key.public_key)).decode().rstrip("=")
    return {"kty": "OKP", "crv": "Ed25519", "x": x, "kid": key.id, "use": "sig", "alg": ALGORITHM}
