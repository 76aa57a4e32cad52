"""Forgetting old sends, which would otherwise outgrow the log that they tell of."""

import time
from datetime import timedelta

from django.utils import timezone

from feedback.log.fields import first_id_at
from feedback.log.models import Job
from feedback.log.transactions import atomic_write
from notifications.queries import is_optional

KEPT_FOR = timedelta(days=30)
_EVERY_SECONDS = 600
_ROWS_AT_A_TIME = 500

_due = 0.0


def sweep() -> None:
    global _due
    if time.monotonic() >= _due and prune() < _ROWS_AT_A_TIME:
        _due = time.monotonic() + _EVERY_SECONDS


def prune() -> int:
    """A send that failed stays until someone retries or dismisses it."""
    limit = timezone.now() - KEPT_FOR
    old = Job.objects.filter(
        is_optional(),
        id__lt=first_id_at(limit),
        finished_at__lt=limit,
        state__in=(Job.State.DONE, Job.State.DISMISSED),
    )
    if ids := list(old.values_list("id", flat=True)[:_ROWS_AT_A_TIME]):
        with atomic_write():
            old.filter(pk__in=ids).delete()
    return len(ids)
