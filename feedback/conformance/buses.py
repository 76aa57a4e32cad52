from collections.abc import Callable
from functools import partial

from feedback.client.wire.entries import LogEntry
from feedback.conformance import samples
from feedback.conformance.support import Suite, error_of, finished
from feedback.contracts import Bus

type Received = Callable[[str], list[LogEntry]]


class BusSuite(Suite):
    """Give it three fixtures.

    `bus`; `received`, a function from a project (`one` or `two`) to all the entries that its
    subscriber has had so far; and `broken_bus`, one that cannot hand an entry over.
    """

    def test_entries_arrive_whole_once_and_in_order(self, bus: Bus, received: Received) -> None:
        sent = samples.entries(40)
        for entry in sent:
            finished(bus.publish("one", entry.model_copy(deep=True)))
        arrived = self.arrived(lambda: received("one"), len(sent))
        positions = [entry.position for entry in arrived]
        assert positions == [entry.position for entry in sent], "each must arrive once, in order"
        assert arrived == sent, "an entry must arrive as it was sent"

    def test_a_repeat_is_harmless(self, bus: Bus, received: Received) -> None:
        first, second = samples.entries(2)
        for entry in (first, first, second):
            error = error_of(partial(bus.publish, "one", entry))
            assert error is None, f"an entry can be published twice: {error!r}"
        self.arrived(lambda: [entry for entry in received("one") if entry == second], 1)

    def test_projects_are_kept_apart(self, bus: Bus, received: Received) -> None:
        sent = {project: samples.entries(1) for project in ("one", "two")}
        for project, (entry,) in sent.items():
            finished(bus.publish(project, entry))
        for project, entries in sent.items():
            arrived = self.arrived(partial(received, project), 1)
            assert arrived == entries, "positions count for each project, so keep them apart"

    def test_it_raises_when_it_cannot_publish(self, broken_bus: Bus) -> None:
        error = error_of(lambda: broken_bus.publish("one", samples.entries(1)[0]))
        assert error is not None, "it must raise, or the desk takes the entry for published"
