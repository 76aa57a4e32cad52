"""Who is at the other end of a WebSocket."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host

from feedback.access.models import Member
from feedback.access.queries import memberships, suspension_of


def is_from_our_page(scope: Mapping[str, Any]) -> bool:
    """The port counts too: cookies ignore it, so any other local page would be signed in."""
    origin, host = _header(scope, b"origin"), _header(scope, b"host")
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    domain, _ = split_domain_port(host)
    schemes = {"http", "https"} if urlsplit(settings.PUBLIC_URL).scheme == "http" else {"https"}
    same_origin = origin in {f"{scheme}://{host}" for scheme in schemes}
    return same_origin and validate_host(domain, settings.ALLOWED_HOSTS)


def member_at(scope: Mapping[str, Any], project: str) -> Member | None:
    """Read afresh each time, so that a sign-out, a deactivation or a suspension is noticed."""
    cookies = parse_cookie(_header(scope, b"cookie"))
    request = HttpRequest()
    request.session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
    user = get_user(request)
    if not user.is_authenticated or suspension_of(user.pk):
        return None
    return memberships(user).filter(project__slug=project).first()


def _header(scope: Mapping[str, Any], name: bytes) -> str:
    value: bytes = dict(scope["headers"]).get(name, b"")
    return value.decode("latin-1")
