"""The operator's own channels. Each gets what built-in ones have: jobs, a test and a handler."""

from collections.abc import Callable, Mapping, Sequence
from uuid import UUID

from django.conf import settings

from feedback import contracts
from feedback.client.errors import Misconfigured
from feedback.contracts import GiveUp, Notification
from feedback.domain.actors import Actor, Permission
from feedback.domain.topics import check_pattern
from feedback.extensions import loading, time_limits
from feedback.extensions.redaction import storable_cause
from feedback.log import publishing
from feedback.log.models import Entry
from feedback.log.replay import Change
from feedback.log.writing import Log, writing
from feedback.routing.dispatch import add_handler
from feedback.routing.handlers import LANE_PREFIX as HANDLER_LANE
from feedback.routing.handlers import RouteHandler
from feedback.work import outbox
from feedback.work.models import Job
from notifications.channels import add_channel, channels
from notifications.handler import NotifyHandler, notification_of

_SETTING = "CHANNELS"


def register() -> None:
    """This runs after the built-in channels have registered, so that no name is taken twice."""
    for name, path in settings.CHANNELS.items():
        if name in {*channels, *map(outbox.lane_of, outbox.job_kinds)}:
            raise Misconfigured(f"FEEDBACK_{_SETTING}: the desk itself uses the name {name!r}.")
        channel = _checked(path)
        add_channel(CustomChannel(name, channel))
        add_handler(
            name, RouteHandler(NotifyHandler(channel), f"Notifies by {channel.label}.", "TO")
        )


def _checked(path: str) -> contracts.Channel:
    channel: contracts.Channel = loading.load(_SETTING, path, "label", "topics", "send")
    loading.check_call(_SETTING, path, channel.send, "notification")
    if not isinstance(channel.topics, list | tuple):
        raise Misconfigured(f"FEEDBACK_{_SETTING}: `topics` in {path} must be a list of patterns.")
    try:
        for pattern in channel.topics:
            check_pattern(str(pattern))
    except ValueError as error:
        raise Misconfigured(f"FEEDBACK_{_SETTING}: each topic of {path} {error}.") from None
    return channel


class CustomChannel:
    page = None

    def __init__(self, name: str, channel: contracts.Channel) -> None:
        # Read once: `notice` holds the project's lock, where users' code must not run.
        self.name, self.label, self._topics = name, str(channel.label), tuple(channel.topics)
        self._channel, self.other_lanes = channel, (HANDLER_LANE + name,)

    @property
    def jobs(self) -> Mapping[str, Callable[[Job], bool]]:
        return {f"{self.name}.send": self._send_entry, f"{self.name}.test": self._send_test}

    def is_set_up(self, project_id: UUID) -> bool:
        return True

    def notice(self, log: Log, entries: Sequence[Entry]) -> None:
        jobs = [
            Job(about=entry.about, position=entry.position, payload={"type": entry.type})
            for entry in (entries if self._topics else ())
            if publishing.is_open(entry.type) and publishing.is_on(self._topics, Change.of(entry))
        ]
        outbox.enqueue_all(log, f"{self.name}.send", jobs)

    def send_test(self, actor: Actor) -> None:
        actor.require(Permission.MANAGE)
        with writing(actor) as log:
            outbox.enqueue(log, f"{self.name}.test", about=actor.project_id)

    def _send_entry(self, job: Job) -> bool:
        entries = Entry.objects.select_related("content")
        change = Change.of(entries.get(project=job.project_id, position=job.position))
        self._send(notification_of(change, job.id, project=job.project.slug, to=None))
        return True

    def _send_test(self, job: Job) -> bool:
        project = job.project.slug
        test = Notification(
            id=job.id,
            project=project,
            title="A test from Feedback Desk",
            text=f"The project {project} can reach you this way.",
            url=f"{settings.PUBLIC_URL}/?project={project}",
        )
        try:
            self._send(test)
        except contracts.NotYet:
            raise
        except Exception as failure:  # Whoever asked is waiting for the result.
            raise GiveUp(storable_cause(failure)) from None
        return True

    def _send(self, told: Notification) -> None:
        owner = f"channel-{self.name}"
        time_limits.call(
            owner, told.id, lambda: time_limits.awaited(owner, self._channel.send(told))
        )
