"""Whether an agent's own call runs, is held or is refused when its thread waits for an answer.

Held messages are run once the thread has had its answer. They are kept in the user's checkpointer,
in a namespace of the thread that no graph uses, because they must outlast the checkpoint at which
they arrived.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Command

from feedback.client.errors import Invalid, Misconfigured, ThreadPaused, describe_error
from feedback.client.langgraph.checkpointers import checkpointer_of
from feedback.client.langgraph.driver import (
    Driver,
    GraphCall,
    checkpoint_id_of,
    is_waiting,
    metadata_of,
    thread_config,
    was_cut_short,
)
from feedback.client.langgraph.guard import Guard, call_that_runs_nothing
from feedback.client.langgraph.internals import is_interrupt_id
from feedback.client.langgraph.messages import given_messages, messages_in, with_calls_closed
from feedback.client.langgraph.notes import Notes
from feedback.client.langgraph.options import GraphOptions, warn
from feedback.client.langgraph.settings import KeptSettings, RunSettings, cannot_restore
from feedback.client.resuming.targets import DELIVERY_MARK
from feedback.client.wire.threads import Lease

#: The key, in a checkpoint's metadata, of the held message that the checkpoint was written for.
HELD_MARK = "desk_held_message"
MOST_HELD = 100

_NAMESPACE = _CHANNEL = "__desk_held__"

#: The input that stands for `update_state`, which changes a thread without running it.
STATE_UPDATE: Any = object()


@dataclass(frozen=True)
class _HeldInput:
    id: str
    input: Any
    settings: str


class HeldMessages:
    """A thread's held messages. Use this only under the thread's lease."""

    def __init__(self, driver: Driver, options: GraphOptions, thread_id: str) -> None:
        self._driver, self._options, self._thread_id = driver, options, thread_id
        self._place = thread_config(thread_id, checkpoint_ns=_NAMESPACE)
        self._stored = driver.stored(self._place)
        values = self._stored.checkpoint["channel_values"] if self._stored else {}
        self._held = [_HeldInput(**each) for each in values.get(_CHANNEL, ())]
        #: The settings of messages that arrived in this call, whose live objects are still
        #: available.
        self._live: dict[str, RunSettings] = {}

    def __len__(self) -> int:
        return len(self._held)

    @property
    def messages(self) -> list[BaseMessage]:
        return [message for each in self._held for message in messages_in(each.input)]

    def discard_if_before(self, erased_at: datetime) -> None:
        stored_at = self._stored and datetime.fromisoformat(self._stored.checkpoint["ts"])
        if self._held and stored_at and stored_at < erased_at:
            self._store([])

    def add(self, input: Any, settings: RunSettings) -> None:
        kept = KeptSettings.of(settings, self._driver.graph, self._options)
        held = _HeldInput(uuid.uuid4().hex, input, kept.model_dump_json())
        self._live[held.id] = settings
        self._store([*self._held, held])

    def calls(self, lease: Lease, like: RunSettings | None = None) -> Iterator[GraphCall]:
        """The call for each message in turn, until the thread waits again.

        Make each call before asking for the next, because only then is its message taken off the
        list.
        """
        thread = thread_config(self._thread_id)
        while self._held:
            first, state = self._held[0], self._driver.state(thread)
            if self._driver.has_checkpoint(thread, {HELD_MARK: first.id}):
                # This message's run was started, and then raised or died.
                if metadata_of(state).get(HELD_MARK) == first.id and was_cut_short(state):
                    if lease.has_answers:
                        return
                    call = self._call(first, None, like)
                    self._store(self._held[1:])  # Otherwise it could fail every later call too.
                    yield call
                    continue
            elif is_waiting(state, lease):
                return
            else:
                yield self._call(first, with_calls_closed(first.input, self._driver, state), like)
            self._store(self._held[1:])

    def _call(self, held: _HeldInput, input: Any, like: RunSettings | None) -> GraphCall:
        graph = self._driver.graph
        settings = self._live.get(held.id) or KeptSettings.model_validate_json(
            held.settings
        ).restored(graph, self._options, like)
        if settings.missing:
            raise Misconfigured(f"A held message cannot be run. {cannot_restore(settings.missing)}")
        guard = Guard(graph, self._options, self._thread_id, settings)
        return guard.call(input, {HELD_MARK: held.id})

    def _store(self, held: list[_HeldInput]) -> None:
        versions = self._stored.checkpoint["channel_versions"] if self._stored else {}
        version = checkpointer_of(self._driver.graph).get_next_version(versions.get(_CHANNEL), None)
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"][_CHANNEL] = [vars(each) for each in held]
        checkpoint["channel_versions"][_CHANNEL] = version
        if self._stored:
            checkpoint["id"] = self._stored.checkpoint["id"]
        self._driver.store(self._place, checkpoint)
        self._stored, self._held = self._driver.stored(self._place), held


class Admission:
    """Decides on one call. The constructor raises `ThreadPaused` to refuse it, or may hold it."""

    def __init__(
        self,
        driver: Driver,
        options: GraphOptions,
        thread_id: str,
        input: Any,
        settings: RunSettings,
        lease: Lease,
    ) -> None:
        self._driver, self._options, self._thread_id = driver, options, thread_id
        self._input, self._settings, self._lease = input, settings, lease
        self._state = driver.state(thread_config(thread_id))
        self._held = HeldMessages(driver, options, thread_id)
        self._at = (settings.config.get("configurable") or {}).get("checkpoint_id")
        self._goes_back = bool(self._at) and self._at != checkpoint_id_of(self._state)
        #: The interrupts that the caller answers with `Command(resume=...)`.
        self.answered = [] if self._goes_back else self._answered()
        self._is_held = False
        self._is_at_an_erased_pause = False
        if lease.erased_at is not None:
            self._abandon_erased_pauses(lease.erased_at)
        if is_waiting(self._state, self._lease):
            self._apply_on_new_input()
        elif self._held and self._is_a_message:
            self._hold()  # It must run after the messages that are held already.

    def calls(self) -> Iterator[GraphCall]:
        """The graph calls to make. Make each call before asking for the next."""
        # An erased pause has no answer to continue with, and running it anyway would record a run.
        has_run = not self._is_held and not (self._is_at_an_erased_pause and self._input is None)
        if has_run:
            yield self._own_call()
        try:
            for call in self._held.calls(self._lease, like=self._settings):
                has_run = True
                yield call
        except Misconfigured as error:
            warn(error.detail)
        if not has_run:
            yield call_that_runs_nothing(self._thread_id, self._settings)

    @property
    def is_new_message_after_erasure(self) -> bool:
        """Tells the desk that the message is new, even if the same words were erased before."""
        if self._lease.erased_at is None or self._is_held or not self._is_a_message:
            return False
        return any(isinstance(each, HumanMessage) for each in messages_in(self._input))

    def _abandon_erased_pauses(self, erased_at: datetime) -> None:
        """Abandon the pauses from before an erasure.

        The desk has forgotten them, and cannot list them.
        """
        self._held.discard_if_before(erased_at)
        made_at = self._state.created_at
        if self._state.interrupts and made_at and datetime.fromisoformat(made_at) < erased_at:
            abandoned = [interrupt.id for interrupt in self._state.interrupts]
            self._lease = self._lease.model_copy(update={"abandoned": abandoned})
            self._is_at_an_erased_pause = not self._goes_back

    def _own_call(self) -> GraphCall:
        input, driver = self._input, self._driver
        guard = Guard(driver.graph, self._options, self._thread_id, self._settings)
        guard.answered_by_caller, guard.replays = self.answered, self._goes_back
        if input is None or isinstance(input, Command):
            guard.retries_failed, guard.has_bare_answer = True, self._has_bare_answer
            place = thread_config(self._thread_id, checkpoint_id=self._at)
            guard.notes = Notes.on(driver.stored(place))
        elif self._was_left_by_the_desk and not self._goes_back:
            input = with_calls_closed(input, driver, self._state)
        return guard.call(input)

    @property
    def _was_left_by_the_desk(self) -> bool:
        """Whether the thread is at an abandoned question, or in a dismissed failed resume."""
        return bool(self._state.interrupts) or DELIVERY_MARK in metadata_of(self._state)

    @property
    def _resume(self) -> Any:
        return self._input.resume if isinstance(self._input, Command) else None

    @property
    def _has_bare_answer(self) -> bool:
        if isinstance(self._resume, dict):
            return not all(is_interrupt_id(str(key)) for key in self._resume)
        return self._resume is not None

    def _answered(self) -> list[str]:
        pending = [interrupt.id for interrupt in self._state.interrupts]
        if self._has_bare_answer:
            # LangGraph refuses a bare value when several interrupts are pending.
            return pending if len(pending) == 1 else []
        return [interrupt_id for interrupt_id in pending if interrupt_id in (self._resume or ())]

    @property
    def _is_a_message(self) -> bool:
        is_plain = not isinstance(self._input, Command) and not self._goes_back
        return is_plain and bool(given_messages(self._input))

    @property
    def _leaves_the_pause_alone(self) -> bool:
        """Whether the call only resumes.

        With no input, a checkpoint id makes LangGraph fork instead.
        """
        if not isinstance(self._input, Command):
            return self._input is None and not self._at
        changes = self._input.update is not None or self._input.goto or self._goes_back
        return bool(self.answered) or not changes

    def _apply_on_new_input(self) -> None:
        if self._leaves_the_pause_alone:
            return
        if self._options.on_new_input == "withdraw":
            warn(f"New input on thread {self._thread_id!r} withdraws its pending requests.")
        elif self._options.on_new_input == "hold" and self._is_a_message:
            self._hold()
        else:
            raise self._refusal("Wait for the answer, or cancel the request, before you change it.")

    def _hold(self) -> None:
        if len(self._held) >= MOST_HELD:
            raise self._refusal(f"It holds {MOST_HELD} messages already, and takes no more.")
        self._require_readable()
        self._held.add(self._input, self._settings)
        self._is_held = True

    def _require_readable(self) -> None:
        """Refuse an unreadable message now.

        The graph would raise on it later, with the sender gone.
        """
        if any(isinstance(each, BaseMessage) for each in given_messages(self._state.values)):
            try:
                convert_to_messages(given_messages(self._input))
            except (ValueError, NotImplementedError) as error:
                said = f"cannot be read: {describe_error(error)}"
                raise Invalid.field("messages", said) from error

    def _refusal(self, why: str) -> ThreadPaused:
        requests = self._options.desk.pending(self._options.name, self._thread_id)
        said = f"Thread {self._thread_id!r} is waiting for a reviewer's answer. {why}"
        return ThreadPaused(said, requests=requests)
