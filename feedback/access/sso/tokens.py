"""What the provider publishes about itself, and checking an ID token against it."""

import time
from functools import lru_cache
from typing import Any

import jwt
from allauth.socialaccount.adapter import get_adapter
from django.conf import settings

from feedback.access.sso.accounts import Claims
from feedback.access.sso.refusals import Refusal, Refused
from feedback.outbound.privacy import is_private_on_the_way

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_ALGORITHMS = ["EdDSA", *(f"{kind}{n}" for kind in ("RS", "PS", "ES") for n in (256, 384, 512))]
_CLOCK_SKEW_SECONDS = 60
_FRESH_SECONDS = 300


def configuration() -> dict[str, Any]:
    """Kept for a while, so that a stranger's clicks are not passed on to the provider."""
    return _configuration(settings.OIDC_ISSUER, time.monotonic() // _FRESH_SECONDS)


@lru_cache(maxsize=1)
def _configuration(issuer: str, _period: float) -> dict[str, Any]:
    found = fetch(f"{issuer}/.well-known/openid-configuration")
    if str(found.get("issuer")).rstrip("/") != issuer:
        raise unsound(f"it calls itself {found.get('issuer')!r}, unlike FEEDBACK_OIDC_ISSUER")
    for name in (*_ENDPOINTS, *found.keys() & {"userinfo_endpoint"}):
        if not is_private_on_the_way(str(found.get(name))):
            raise unsound(f"its {name} is not an https:// address")
    return found


def fetch(url: str, **headers: str) -> dict[str, Any]:
    with get_adapter().get_requests_session() as session:
        response = session.get(url, headers=headers, allow_redirects=False)
    try:
        document = response.json() if response.status_code == 200 else None
    except ValueError:
        document = None
    if not isinstance(document, dict):
        refusal = Refusal.UNREACHABLE if response.status_code >= 500 else Refusal.UNSOUND
        raise Refused(refusal, cause=f"{url} answered {response.status_code}, with no document")
    return document


def verified_claims(id_token: Any) -> Claims:
    """Allauth itself would leave the signature unchecked, and rely on TLS alone."""
    try:
        claims = jwt.decode(
            id_token,
            _signing_key(jwt.get_unverified_header(id_token).get("kid")),
            algorithms=_ALGORITHMS,
            issuer=configuration()["issuer"],
            audience=settings.OIDC_CLIENT_ID,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"]},
        )
    except (jwt.PyJWTError, TypeError) as error:
        raise unsound(f"its ID token is not valid: {error}") from None
    if not claims["sub"] or claims.get("azp", settings.OIDC_CLIENT_ID) != settings.OIDC_CLIENT_ID:
        raise unsound("its ID token names nobody, or was issued to another client")
    return claims


def _signing_key(name: str | None) -> Any:
    """Fetched each time, so the provider can change its keys at will."""
    published = jwt.PyJWKSet.from_dict(fetch(configuration()["jwks_uri"])).keys
    for key in published:
        if key.public_key_use != "enc" and name in {None, key.key_id}:
            return key.key
    raise unsound("its ID token is signed with a key that it does not publish")


def unsound(cause: str) -> Refused:
    return Refused(Refusal.UNSOUND, cause=cause)
