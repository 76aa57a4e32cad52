"""Checks of what a desk talks to, and of its own processes."""

from collections.abc import Iterator

from django.conf import settings
from django.db import connection
from redis import Redis

from feedback.domain.findings import Finding, fault, ok, warning
from feedback.log.models import Worker
from feedback.site.models import Scheduler
from feedback.site.monitoring.health import reach_broker

_PATIENCE_SECONDS = 3


def broker() -> Iterator[Finding]:
    if not settings.BROKER_URL:
        yield ok("None, so `serve` runs the worker and the scheduler.")
        return
    try:
        reach_broker()
        yield ok("It answers.")
    except Exception as error:
        cure = "Start it, or correct FEEDBACK_BROKER_URL, which is redis:// or amqp://."
        yield fault(f"It cannot be reached: {error}", cure)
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
        return fault(f"It cannot be reached: {error}", f"Start it, or correct {setting}.")
    return ok("It answers.")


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
