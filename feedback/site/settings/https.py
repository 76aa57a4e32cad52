"""What follows from an https:// address, and the proxy that stands before the desk."""

from urllib.parse import urlsplit

from feedback.site.settings import environment as env

_PUBLIC = urlsplit(env.public_url())
_IS_HTTPS = _PUBLIC.scheme == "https"
_YEAR = 365 * 24 * 3600

TRUSTED_PROXIES = env.names("TRUSTED_PROXIES") or ["127.0.0.1", "::1"]

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _IS_HTTPS
SECURE_SSL_HOST = _PUBLIC.netloc
# A scraper calls each process by its address. The API and the probes pass no middleware at all.
SECURE_REDIRECT_EXEMPT = [r"(^|/)metrics$"]
# No caller can send this: `feedback.site.web.middleware` sets it.
SECURE_PROXY_SSL_HEADER = ("desk.scheme", "https") if _IS_HTTPS else None
SECURE_HSTS_SECONDS = env.count("HSTS_SECONDS", _YEAR, least=0) if _IS_HTTPS else 0

SILENCED_SYSTEM_CHECKS = [
    "mail.W001",  # That there is no mailer is no mistake.
    # HSTS for subdomains, and its preloading, bind other sites. That is for the domain's owner.
    "security.W005",
    "security.W021",
]
