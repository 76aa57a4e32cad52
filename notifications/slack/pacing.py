"""Keeping to Slack's rate of about one post a second in each place."""

from datetime import timedelta

from django.utils import timezone

from feedback.contracts import NotYet
from feedback.db.transactions import atomic_write
from notifications.slack.models import Pace

_BETWEEN_POSTS = timedelta(seconds=1)
#: Slack lets short bursts through. Urgent posts may go further ahead, so they pass the others.
_BURST = timedelta(seconds=2)
_URGENT_BURST = timedelta(seconds=4)
_LONGEST_HOLD_SECONDS = 3600


def take_turn(place: str, *, is_urgent: bool = False) -> None:
    """Use up one post, or raise `NotYet`."""
    with atomic_write():
        now, pace = timezone.now(), _locked(place)
        early = pace.spent_until - now - (_URGENT_BURST if is_urgent else _BURST)
        if early > timedelta(0):
            raise NotYet(early.total_seconds())
        pace.spent_until = max(pace.spent_until, now) + _BETWEEN_POSTS
        pace.save()


def hold(place: str, seconds: float) -> None:
    """Have every post to a place wait out a `Retry-After` that one of them got."""
    wait = timedelta(seconds=min(seconds, _LONGEST_HOLD_SECONDS))
    with atomic_write():
        pace = _locked(place)
        pace.spent_until = max(pace.spent_until, timezone.now() + wait + _URGENT_BURST)
        pace.save()


def _locked(place: str) -> Pace:
    paces = Pace.objects.select_for_update()
    return paces.get_or_create(place=place, defaults={"spent_until": timezone.now()})[0]
