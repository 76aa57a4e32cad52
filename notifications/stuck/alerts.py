"""An alert covers a project's newly stuck answers, and is logged as one entry for each group.

Channels hear of those entries as of any others, so the limits here keep all of them from flooding.
"""

import json
import logging
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from feedback.db.fields import new_id
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log, writing
from feedback.records.models import Event
from notifications.stuck.models import Alerted
from notifications.stuck.queries import STUCK_ENTRY, StuckGroup, groups_of, not_yet_alerted
from reviews.models import Delivery

logger = logging.getLogger(__name__)

#: Deliveries are often flagged together, and whoever is watching may mend one at once.
GATHERING_TIME = timedelta(seconds=10)
BETWEEN_ALERTS = timedelta(minutes=5)
#: An alert holds the project's lock. Any further deliveries are left for the next alert.
MOST_IN_AN_ALERT = 500

_SECONDS_BETWEEN_LOOKS = 5
_next_look = 0.0


def sweep() -> None:
    """Look only every few seconds: a look reads each stuck delivery, and there can be thousands."""
    global _next_look
    if time.monotonic() >= _next_look:
        _next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        gathered = Q(finished_at=None) | Q(finished_at__lte=timezone.now() - GATHERING_TIME)
        due = not_yet_alerted().filter(gathered).exclude(project__in=_recent().values("project"))
        for project_id in set(due.values_list("project", flat=True).distinct()):
            raise_alert(project_id)


def raise_alert(project_id: UUID) -> None:
    newest = not_yet_alerted().filter(project=project_id).order_by("-position")
    times = dict(newest.values_list("pk", "alerted__times")[:MOST_IN_AN_ALERT])
    groups, alert_id = groups_of(Delivery.objects.filter(pk__in=times)), new_id()
    quoted = Event.objects.filter(pk__in=[group.event_id for group in groups])
    with writing(Actor.system(project_id)) as log:
        # Meanwhile, another worker may have raised the alert, or an erasure taken its text.
        if _recent().filter(project=project_id).exists() or quoted.exclude(erased_at=None).exists():
            return
        _record_alerted(log, alert_id, times)
        for group in groups:
            _log_group(log, alert_id, group)


def alerts_among(entries: Sequence[Entry]) -> set[UUID]:
    """The ids of the alerts that these entries belong to."""
    ours = (entry for entry in entries if entry.type == STUCK_ENTRY)
    return {UUID(json.loads(entry.facts)["alert_id"]) for entry in ours}


def _recent() -> QuerySet[Alerted]:
    return Alerted.objects.filter(alerted_at__gt=timezone.now() - BETWEEN_ALERTS)


def _record_alerted(log: Log, alert_id: UUID, earlier_times: Mapping[UUID, int | None]) -> None:
    """The quiet time doubles, so a delivery that fails at every retry is soon rarely reported."""
    rows = [
        Alerted(
            delivery_id=delivery_id,
            project_id=log.actor.project_id,
            alert_id=alert_id,
            alerted_at=log.now,
            times=(times or 0) + 1,
            quiet_until=log.now + BETWEEN_ALERTS * 2 ** (times or 0),
        )
        for delivery_id, times in earlier_times.items()
    ]
    changed = ("alert_id", "alerted_at", "times", "quiet_until")
    Alerted.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=("delivery",), update_fields=changed
    )


def _log_group(log: Log, alert_id: UUID, group: StuckGroup) -> None:
    facts = {n: getattr(group, n) for n in ("delivery_id", "request_id", "reason", "count")}
    content = {n: getattr(group, n) for n in ("title", "graph", "summary", "cause", "next_step")}
    log.append(
        STUCK_ENTRY, about=group.event_id, facts=facts | {"alert_id": alert_id}, content=content
    )
    # This line serves a desk that has no channel. It holds nothing that a user wrote.
    logger.warning("Stuck answers: %d. %s See %s", group.count, group.summary, group.url)
