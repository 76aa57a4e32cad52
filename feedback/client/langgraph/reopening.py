"""A graph from a factory, opened anew when its checkpointer has lost its database.

`PostgresSaver.from_conn_string` has one connection and never makes another. After a restart of
PostgreSQL its resumer would go on claiming answers, and deliver none.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from feedback.client.errors import DeskError, describe_error
from feedback.client.langgraph.delivery import ResumableGraph
from feedback.client.resuming import HeldLease, ThreadDesk, Turn
from feedback.client.wire.threads import Outcome, Sighting

logger = logging.getLogger(__name__)

type Opener = Callable[[], AbstractContextManager[ResumableGraph]]


class _Opening:
    """Closed by the last to let go of it, so that no run is broken off."""

    def __init__(self, open_graph: Opener) -> None:
        self._stack = ExitStack()
        self.graph = self._stack.enter_context(open_graph())
        self.holders = 1

    def is_broken(self) -> bool:
        try:
            self.graph.driver.probe()
        except Exception:
            return True
        return False

    def close(self) -> None:
        try:
            self._stack.close()
        except Exception as error:
            logger.warning(
                "%r did not close well: %s", self.graph.options.name, describe_error(error)
            )


class Reopening:
    def __init__(self, open_graph: Opener) -> None:
        self._open_graph = open_graph
        self._current = _Opening(open_graph)
        self._counting, self._replacing = threading.Lock(), threading.Lock()
        self.options = self._current.graph.options

    def deliver(self, turn: Turn) -> Outcome:
        with self._held() as graph:
            return graph.deliver(turn)

    def inspect(self, thread_id: str) -> Sighting:
        with self._held() as graph:
            return graph.inspect(thread_id)

    def run_held(self, thread_id: str, lease: HeldLease, desk: ThreadDesk) -> bool:
        with self._held() as graph:
            return graph.run_held(thread_id, lease, desk)

    def close(self) -> None:
        self._current.close()

    @contextmanager
    def _held(self) -> Iterator[ResumableGraph]:
        """An error is still raised: the desk has that work tried again, on the new graph."""
        with self._counting:
            opening = self._current
            opening.holders += 1
        try:
            yield opening.graph
        except DeskError:
            raise
        except Exception:
            self._replace_if_broken(opening)
            raise
        finally:
            self._let_go(opening)

    def _replace_if_broken(self, opening: _Opening) -> None:
        if not self._replacing.acquire(blocking=False):
            return
        name = self.options.name
        try:
            if opening is self._current and opening.is_broken():
                self._current = _Opening(self._open_graph)
                self._let_go(opening)
                logger.warning("%r had lost its checkpointer, and was opened again", name)
        except Exception as error:
            logger.warning("%r cannot be opened again yet: %s", name, describe_error(error))
        finally:
            self._replacing.release()

    def _let_go(self, opening: _Opening) -> None:
        with self._counting:
            opening.holders -= 1
            is_last = not opening.holders
        if is_last:
            opening.close()
