"""The Insights page's filters (producer, task type and days), and links that keep them."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, Self
from urllib.parse import urlencode

from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from feedback.access.visitors import Visit
from feedback.client.errors import Invalid
from feedback.client.wire.base import Wire
from feedback.client.wire.signals import Period

_PRESETS = {"7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}


class _FocusQuery(Period):
    days: Literal["7", "30", "90", "all"] = "30"


def read[W: Wire](shape: type[W], visit: Visit) -> W:
    """Reads filters from the URL, and ignores empty ones. Raises `Invalid`."""
    return shape.from_input({n: visit.GET[n] for n in shape.model_fields if visit.GET.get(n)})


def today() -> date:
    return timezone.now().astimezone(UTC).date()


def occurring_in(period: Period) -> Q:
    ends = {"gte": (period.since, time.min), "lte": (period.until, time.max)}
    return Q(
        *(
            (f"occurred_at__{lookup}", datetime.combine(day, moment, UTC))
            for lookup, (day, moment) in ends.items()
            if day is not None
        )
    )


@dataclass(frozen=True)
class Focus:
    project: str
    period: Period
    #: None if the URL gives its own dates.
    preset: str | None = None

    @classmethod
    def of(cls, visit: Visit) -> Self:
        asked, project = read(_FocusQuery, visit), visit.member.project.slug
        period = Period(**asked.model_dump(exclude={"days"}))
        if asked.since and asked.until and asked.until < asked.since:
            raise Invalid("The last day must not be before the first day.")
        if asked.since or asked.until:
            return cls(project, period)
        if asked.days != "all":
            period.since = today() - timedelta(days=int(asked.days) - 1)
        return cls(project, period, asked.days)

    def on(self, **changes: Any) -> Self:
        return replace(self, period=self.period.model_copy(update=changes))

    @property
    def at_any_time(self) -> Self:
        return self.on(since=None, until=None)

    @property
    def presets(self) -> list[tuple[str, str, bool]]:
        return [
            (label, self.at_any_time.link("insights", days=days), days == self.preset)
            for days, label in _PRESETS.items()
        ]

    @property
    def page(self) -> str:
        return (self.at_any_time if self.preset else self).link("insights", days=self.preset)

    def signals(self, **filters: Any) -> str:
        return self.link("signals", **filters)

    def link(self, name: str, **filters: Any) -> str:
        """The link has explicit dates, so that it means the same tomorrow."""
        given = {"project": self.project, **self.period.model_dump(), **filters}
        return f"{reverse(name)}?{urlencode({n: v for n, v in given.items() if v is not None})}"
