"""Checks of what a desk talks to, and of its own processes."""

from collections.abc import Iterator

from django.conf import settings
from django.db import connection
from redis import Redis

from feedback.domain.findings import Finding, fault, ok, warning
from feedback.outbound.tls import is_unverified
from feedback.site.models import Scheduler
from feedback.site.monitoring.health import reach_broker
from feedback.work.models import Worker

_PATIENCE_SECONDS = 3
_TRUST = "To trust a private authority, add ?ssl_ca_certs=/path/to/ca.pem to the URL."


def broker() -> Iterator[Finding]:
    if not settings.BROKER_URL:
        yield ok("None, so `serve` runs the worker and the scheduler.")
        return
    try:
        reach_broker()
        yield _answers(settings.BROKER_URL)
    except Exception as error:
        yield _unreachable(error, "FEEDBACK_BROKER_URL, which is redis:// or amqp://")
    if connection.vendor == "sqlite":
        cure = "Move to PostgreSQL with `movedata`, or unset FEEDBACK_BROKER_URL."
        yield warning("With SQLite, every process has to be on this machine.", cure)


def redis() -> Iterator[Finding]:
    if settings.BROKER_URL and not settings.REDIS_URL:
        yield warning("Without it, pages miss other processes' news.", "Set FEEDBACK_REDIS_URL.")
    if settings.REDIS_URL:
        yield _ping(settings.REDIS_URL, "FEEDBACK_REDIS_URL")
    if "redis" in settings.BUSES and settings.BUS_REDIS_URL not in {"", settings.REDIS_URL}:
        yield _ping(settings.BUS_REDIS_URL, "FEEDBACK_BUS_REDIS_URL")


def _ping(url: str, setting: str) -> Finding:
    try:
        with Redis.from_url(
            url, socket_timeout=_PATIENCE_SECONDS, socket_connect_timeout=_PATIENCE_SECONDS
        ) as client:
            client.ping()
    except Exception as error:
        return _unreachable(error, setting)
    return _answers(url)


def _answers(url: str) -> Finding:
    if is_unverified(url):
        cure = "Remove ssl_cert_reqs and ssl_check_hostname from its URL. " + _TRUST
        return warning("It answers, but its URL lets another server pass for it.", cure)
    return ok("It answers.")


def _unreachable(error: Exception, setting: str) -> Finding:
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        cure = f"Use the host name that the certificate has. {_TRUST}"
        return fault(f"Its certificate was refused: {error}", cure)
    return fault(f"It cannot be reached: {error}", f"Start it, or correct {setting}.")


def processes() -> Iterator[Finding]:
    workers, schedulers = Worker.objects.alive().count(), Scheduler.objects.alive().count()
    if workers and schedulers:
        yield ok(f"Workers: {workers}. Schedulers: {schedulers}.")
    elif not settings.BROKER_URL:
        yield warning("The desk is not running.", "Start `feedback-desk serve`.")
        return
    if not workers:
        said = "No worker is running, so nothing is resumed or sent."
        yield fault(said, "Start `feedback-desk worker`.")
    if not schedulers:
        said = "No scheduler is running, so no deadline is met and nothing is retried."
        yield fault(said, "Start `feedback-desk scheduler`.")
