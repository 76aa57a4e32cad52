"""What a channel is. Each built-in channel is a Django app in its own folder, and registers itself.

An operator's channel implements only `feedback.contracts.Channel`, and `custom` adds the rest.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol
from uuid import UUID

from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.work import outbox
from feedback.work.models import Job


class DeskChannel(Protocol):
    #: Its outbox lane: each of its job kinds is `NAME.something`.
    name: str
    label: str

    @property
    def page(self) -> str | None:
        """The name of the URL of its own settings page, if it has one."""

    @property
    def jobs(self) -> Mapping[str, Callable[[Job], bool]]:
        """How each kind of job is done. Each returns whether a message went out.

        A job that fails raises `TryLater` or `GiveUp`.
        """

    @property
    def other_lanes(self) -> Sequence[str]:
        """The lanes of other jobs that send through this channel, such as its handler's."""

    def is_set_up(self, project_id: UUID) -> bool: ...

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        """Queue outbox rows for new entries. This holds the project's lock, so be brief."""

    def send_test(self, actor: Actor) -> None:
        """Queue a test message, which is sent like any other."""


channels: dict[str, DeskChannel] = {}


def add_channel(channel: DeskChannel) -> None:
    channels[channel.name] = channel
    for kind, perform in channel.jobs.items():
        outbox.add_job_kind(kind, perform)


def notice(log: Log, entries: Sequence[Entry]) -> None:
    news = outbox.news(entries)
    for channel in channels.values():
        channel.notice(log, news)
