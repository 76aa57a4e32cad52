"""A LangGraph graph as the delivery core's `Resumable`."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass

from feedback.client.langgraph.delivery import GraphDelivery
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.new_input import HeldMessages
from feedback.client.langgraph.options import GraphOptions
from feedback.client.langgraph.provenance import Recording
from feedback.client.langgraph.thread_state import inspect_thread
from feedback.client.resuming.leases import HeldLease
from feedback.client.resuming.targets import Turn
from feedback.client.threads import ThreadDesk
from feedback.client.wire.threads import Outcome, ThreadState


@dataclass(frozen=True)
class ResumableGraph:
    driver: Driver
    options: GraphOptions

    def deliver(self, turn: Turn) -> Outcome:
        return GraphDelivery(self.driver, self.options, turn).outcome()

    def inspect(self, thread_id: str) -> ThreadState:
        return inspect_thread(self.driver, self.options, thread_id)

    def run_held(self, thread_id: str, lease: HeldLease, desk: ThreadDesk) -> bool:
        driver, has_run = self.driver.fenced(lease), False
        for call in HeldMessages(driver, self.options, thread_id).calls(lease.grant):
            driver.run(call, Recording.start(self.options, desk, call.config))
            has_run = True
        return has_run


class GraphProxy(ABC):
    """A `Resumable` that picks the `ResumableGraph` to use for each call."""

    @abstractmethod
    def _graph(self) -> AbstractContextManager[ResumableGraph]: ...

    def deliver(self, turn: Turn) -> Outcome:
        with self._graph() as graph:
            return graph.deliver(turn)

    def inspect(self, thread_id: str) -> ThreadState:
        with self._graph() as graph:
            return graph.inspect(thread_id)

    def run_held(self, thread_id: str, lease: HeldLease, desk: ThreadDesk) -> bool:
        with self._graph() as graph:
            return graph.run_held(thread_id, lease, desk)
