"""Django's mail settings, from `FEEDBACK_EMAIL_URL`. Without it there is no mailer at all."""

from email.utils import formataddr, parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

from feedback.client.errors import Misconfigured
from feedback.site.settings import environment as env

_SCHEMES = {
    "smtp": {},
    "smtp+tls": {"use_tls": True},
    "smtp+ssl": {"use_ssl": True},
}


def _smtp_options(given: str) -> dict[str, Any]:
    # No refusal quotes the URL, which holds a password.
    refusal = Misconfigured(
        "FEEDBACK_EMAIL_URL must be smtp://, smtp+tls:// (STARTTLS) or smtp+ssl://, then "
        "[USER:PASSWORD@]HOST[:PORT]. Percent-encode the user and the password."
    )
    try:
        url = urlsplit(given)
        options = {"host": url.hostname, "port": url.port, **_SCHEMES[url.scheme]}
    except (KeyError, ValueError):
        raise refusal from None
    if not url.hostname or url.path.strip("/") or url.query or url.fragment:
        raise refusal
    login = {"username": unquote(url.username or ""), "password": unquote(url.password or "")}
    return options | login | {"timeout": env.send_timeout()}


def _sender(username: str) -> str:
    """Most servers send only from the address that signed in."""
    host = str(urlsplit(env.public_url()).hostname)
    usual = username if "@" in username else f"desk@{'localhost' if ':' in host else host}"
    given = env.text("EMAIL_FROM", usual)
    name, address = parseaddr(given)
    if not (given.isprintable() and all(address.partition("@"))):
        raise Misconfigured("FEEDBACK_EMAIL_FROM must be ADDRESS or NAME <ADDRESS>.")
    return formataddr((name or "Feedback Desk", address)) if given.isascii() else given


_URL = "" if env.text("DEMO") else env.text("EMAIL_URL")
_OPTIONS = _smtp_options(_URL) if _URL else {}
_BACKEND = "django.core.mail.backends.smtp.EmailBackend"

MAILERS = {"default": {"BACKEND": _BACKEND, "OPTIONS": _OPTIONS}} if _URL else {}
DEFAULT_FROM_EMAIL = _sender(_OPTIONS.get("username", ""))
EMAIL_DIGEST_SECONDS = env.number("EMAIL_DIGEST_SECONDS", 3600)
