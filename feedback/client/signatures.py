"""Checking what a desk has signed, against the keys that it publishes."""

import json
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx

from feedback.client.errors import Misconfigured

ALGORITHM = "EdDSA"
KEYS_PATH = ".well-known/jwks.json"


class BadSignature(Exception):
    """A signature that cannot be accepted. The error's text says why."""


class UnknownKey(BadSignature):
    """The key that signed is not among those given, so a newer copy of them may have it."""


def require_libraries() -> None:
    if not has_libraries():
        raise Misconfigured("To check signatures, install `feedback-desk-client[signatures]`.")


def has_libraries() -> bool:
    return bool(find_spec("jwt") and find_spec("cryptography"))


def read_keys(place: str) -> dict[str, Any]:
    """Read the keys from a desk's address, the address of its keys, or a saved copy."""
    try:
        if place.startswith(("https://", "http://")):
            url = place if place.endswith(".json") else f"{place.rstrip('/')}/{KEYS_PATH}"
            text = httpx.get(url).raise_for_status().content
        else:
            text = Path(place).read_bytes()
    except (OSError, httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise Misconfigured(f"The keys at {place} cannot be read: {cause}") from None
    try:
        keys: dict[str, Any] = json.loads(text)
        if all(isinstance(key, dict) for key in keys["keys"]):
            return keys
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise Misconfigured(f"{place} does not hold a desk's keys. A desk has them at /{KEYS_PATH}.")


def signed_claims(token: str, keys: Mapping[str, Any], *, kind: str) -> dict[str, Any]:
    """The claims of a JWT of this kind, with the `kid` of the key that signed them."""
    require_libraries()
    import jwt  # It is optional, and only this function needs it.

    try:
        header = jwt.get_unverified_header(token)
        key = jwt.PyJWK(_key_named(header.get("kid"), keys))
        # The checker's clock may be behind the desk's.
        claims = jwt.decode(token, key, [ALGORITHM], options={"verify_iat": False})
    except jwt.ExpiredSignatureError:
        raise BadSignature("The signature has expired.") from None
    except jwt.PyJWTError as error:
        raise BadSignature(f"The signature is not valid: {error}.") from None
    if header.get("typ") != kind:
        raise BadSignature("The signature was made for something else.")
    return claims | {"kid": header["kid"]}


def _key_named(key_id: str | None, keys: Mapping[str, Any]) -> dict[str, Any]:
    if key_id in keys.get("revoked", ()):
        raise BadSignature(
            f"The signature is by the key {key_id!a}, which the desk has revoked. "
            "Anyone may have made it, so ask the desk for a new copy."
        )
    for key in keys["keys"]:
        if key_id and key.get("kid") == key_id:
            return dict(key)
    raise UnknownKey(
        f"The signature is by the key {key_id!a}, which is not among these keys. "
        "It is forged, or another desk's, or newer than your copy of the keys."
    )
