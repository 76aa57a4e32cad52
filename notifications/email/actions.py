"""Choosing how often one gets mail, and asking for a test."""

from feedback.domain.actors import Actor, Permission
from feedback.log.writing import locked, writing
from feedback.work import outbox
from notifications.email.models import Frequency, Preference
from notifications.email.queries import member_behind

TEST_JOB = "email.test"


def choose_frequency(frequency: Frequency, *, actor: Actor) -> None:
    """Members choose only for themselves. The choice is not part of the record, or logged."""
    member = member_behind(actor)
    with locked(actor):
        Preference.objects.update_or_create(member=member, defaults={"frequency": frequency})


def send_test(*, actor: Actor) -> None:
    """The test goes to whoever asks, so that nobody can use the desk to write to a stranger."""
    actor.require(Permission.MANAGE)
    member = member_behind(actor)
    with writing(actor) as log:
        outbox.enqueue(log, TEST_JOB, about=member.id, payload={"to": member.email})
