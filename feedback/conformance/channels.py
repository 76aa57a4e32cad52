from collections.abc import Callable
from dataclasses import replace
from functools import partial
from uuid import uuid4

import pytest

from feedback.conformance import samples
from feedback.conformance.support import Suite, error_of, finished
from feedback.contracts import Channel, GiveUp, Notification, TryLater
from feedback.domain.topics import check_pattern

type Received = Callable[[], list[str]]


class ChannelSuite(Suite):
    """Give it three fixtures.

    `channel`; `received`, a function that returns the text of each message that has arrived so
    far; and `broken_channel`, one whose service is down.
    """

    @pytest.fixture
    def address(self) -> dict[str, str]:
        """The `project` and `to` of each notification, if the channel needs particular ones."""
        return {}

    @pytest.fixture
    def notification(self, address: dict[str, str]) -> Notification:
        return Notification(
            id=uuid4(),
            project=address.get("project", "default"),
            to=address.get("to"),
            title="New feedback: correction",
            text="correction from human on message x1",
            url=f"https://desk.example.com/feedback/{uuid4()}/",
            entry=samples.entries(1)[0],
        )

    def test_it_has_a_label_and_topics(self, channel: Channel) -> None:
        assert isinstance(channel.label, str), "`label` must be text"
        assert isinstance(channel.topics, list | tuple), "`topics` must be a list of patterns"
        for pattern in channel.topics:
            error = error_of(partial(check_pattern, pattern))
            assert error is None, f"each of `topics` {error}"

    def test_a_message_leads_to_the_console(
        self, channel: Channel, received: Received, notification: Notification
    ) -> None:
        finished(channel.send(notification))
        assert notification.url in self.arrived(received, 1)[0], "a message must hold the `url`"

    def test_it_can_send_a_test(
        self, channel: Channel, received: Received, notification: Notification
    ) -> None:
        error = error_of(lambda: channel.send(replace(notification, entry=None)))
        assert error is None, f"a test has no entry: {error!r}"
        self.arrived(received, 1)

    def test_it_takes_any_text(
        self, channel: Channel, received: Received, notification: Notification
    ) -> None:
        entry = samples.entries(len(samples.submissions()))[-1]
        awkward = replace(notification, text=samples.AWKWARD_TEXT * 30, entry=entry)
        error = error_of(lambda: channel.send(awkward))
        assert error is None, f"`text` is in users' words, and can hold anything: {error!r}"
        self.arrived(received, 1)

    def test_a_repeat_is_harmless(self, channel: Channel, notification: Notification) -> None:
        for _ in range(2):
            error = error_of(lambda: channel.send(notification))
            assert error is None, f"a notification can be sent twice: {error!r}"

    def test_it_says_why_it_could_not_send(
        self, broken_channel: Channel, notification: Notification
    ) -> None:
        error = error_of(lambda: broken_channel.send(notification))
        assert isinstance(error, TryLater | GiveUp), f"raise TryLater or GiveUp, not {error!r}"
        assert str(error), "say the cause and the cure, which an admin will read"
