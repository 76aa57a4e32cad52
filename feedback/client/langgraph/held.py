"""Messages that arrive while a thread waits for an answer, and are run once it has had it.

They are kept in the user's checkpointer, in a namespace of the thread that no graph uses, because
they must outlast the checkpoint at which they arrived.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import empty_checkpoint

from feedback.client.errors import Misconfigured
from feedback.client.langgraph.checkpointers import checkpointer_of
from feedback.client.langgraph.driver import Call, Driver
from feedback.client.langgraph.guard import Guard
from feedback.client.langgraph.open_calls import messages_in, with_calls_closed
from feedback.client.langgraph.options import Options, thread_config
from feedback.client.langgraph.settings import KeptSettings, Settings, cannot_restore
from feedback.client.langgraph.states import is_waiting, metadata_of, was_cut_short
from feedback.client.wire.threads import Lease

#: In a checkpoint's metadata, the held message that it was written for.
HELD_MARK = "desk_held_message"
MOST_HELD = 100

_NAMESPACE = _CHANNEL = "__desk_held__"


@dataclass(frozen=True)
class _Held:
    id: str
    input: Any
    settings: str


class HeldMessages:
    """Use it only under the thread's lease."""

    def __init__(self, driver: Driver, options: Options, thread_id: str) -> None:
        self._driver, self._options, self._thread_id = driver, options, thread_id
        self._place = thread_config(thread_id, checkpoint_ns=_NAMESPACE)
        self._stored = driver.stored(self._place)
        values = self._stored.checkpoint["channel_values"] if self._stored else {}
        self._held = [_Held(**each) for each in values.get(_CHANNEL, ())]
        #: For a message that arrived in this very call, whose live objects are still at hand.
        self._live: dict[str, Settings] = {}

    def __len__(self) -> int:
        return len(self._held)

    @property
    def messages(self) -> list[BaseMessage]:
        return [message for each in self._held for message in messages_in(each.input)]

    def discard_if_before(self, erased_at: datetime) -> None:
        stored_at = self._stored and datetime.fromisoformat(self._stored.checkpoint["ts"])
        if self._held and stored_at and stored_at < erased_at:
            self._store([])

    def add(self, input: Any, settings: Settings) -> None:
        kept = KeptSettings.of(settings, self._driver.graph, self._options)
        held = _Held(uuid.uuid4().hex, input, kept.model_dump_json())
        self._live[held.id] = settings
        self._store([*self._held, held])

    def calls(self, lease: Lease, like: Settings | None = None) -> Iterator[Call]:
        """The call for each message in turn, until the thread waits again. Make each call before
        asking for the next: only then is its message taken off the list.
        """
        thread = thread_config(self._thread_id)
        while self._held:
            first, state = self._held[0], self._driver.state(thread)
            if self._driver.has_checkpoint(thread, {HELD_MARK: first.id}):
                # Its run was started, and then raised or died.
                if metadata_of(state).get(HELD_MARK) == first.id and was_cut_short(state):
                    if lease.has_answers:
                        return
                    call = self._call(first, None, like)
                    self._store(self._held[1:])  # So that it cannot fail every later call too.
                    yield call
                    continue
            elif is_waiting(state, lease):
                return
            else:
                yield self._call(first, with_calls_closed(first.input, self._driver, state), like)
            self._store(self._held[1:])

    def _call(self, held: _Held, input: Any, like: Settings | None) -> Call:
        graph = self._driver.graph
        settings = self._live.get(held.id) or KeptSettings.model_validate_json(
            held.settings
        ).restored(graph, self._options, like)
        if settings.missing:
            raise Misconfigured(f"A held message cannot be run. {cannot_restore(settings.missing)}")
        guard = Guard(graph, self._options, self._thread_id, settings)
        return guard.call(input, {HELD_MARK: held.id})

    def _store(self, held: list[_Held]) -> None:
        versions = self._stored.checkpoint["channel_versions"] if self._stored else {}
        version = checkpointer_of(self._driver.graph).get_next_version(versions.get(_CHANNEL), None)
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"][_CHANNEL] = [vars(each) for each in held]
        checkpoint["channel_versions"][_CHANNEL] = version
        if self._stored:
            checkpoint["id"] = self._stored.checkpoint["id"]
        self._driver.store(self._place, checkpoint)
        self._stored, self._held = self._driver.stored(self._place), held
