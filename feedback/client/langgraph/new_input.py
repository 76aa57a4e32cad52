"""What becomes of an agent's own call, which may find its thread waiting for an answer."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_messages
from langgraph.types import Command

from feedback.client.errors import Invalid, Misconfigured, ThreadPaused, describe_error
from feedback.client.langgraph.driver import Call, Driver
from feedback.client.langgraph.guard import Guard, call_that_runs_nothing
from feedback.client.langgraph.held import MOST_HELD, HeldMessages
from feedback.client.langgraph.notes import Notes
from feedback.client.langgraph.open_calls import given_messages, messages_in, with_calls_closed
from feedback.client.langgraph.options import Options, thread_config
from feedback.client.langgraph.settings import Settings
from feedback.client.langgraph.states import checkpoint_id_of, is_waiting, metadata_of
from feedback.client.langgraph.warning import warn
from feedback.client.resuming.options import DELIVERY_MARK
from feedback.client.wire.threads import Lease

#: In place of the input of `update_state`, which changes a thread without running it.
STATE_UPDATE: Any = object()

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


class Admission:
    """Making one raises `ThreadPaused` if the call is refused, or stores it if it is held."""

    def __init__(
        self,
        driver: Driver,
        options: Options,
        thread_id: str,
        input: Any,
        settings: Settings,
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
            self._leave_behind(lease.erased_at)
        if is_waiting(self._state, self._lease):
            self._meet_the_pause()
        elif self._held and self._is_a_message:
            self._hold()  # Behind those that came before it.

    def calls(self) -> Iterator[Call]:
        """Make each call before asking for the next."""
        # A run would be recorded, and an erased pause has no answer to go on with.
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
        """By its words alone, the desk could not tell it from one that was erased."""
        if self._lease.erased_at is None or self._is_held or not self._is_a_message:
            return False
        return any(isinstance(each, HumanMessage) for each in messages_in(self._input))

    def _leave_behind(self, erased_at: datetime) -> None:
        """The desk has forgotten this thread's pauses, and so cannot name them as abandoned."""
        self._held.discard_if_before(erased_at)
        made_at = self._state.created_at
        if self._state.interrupts and made_at and datetime.fromisoformat(made_at) < erased_at:
            abandoned = [interrupt.id for interrupt in self._state.interrupts]
            self._lease = self._lease.model_copy(update={"abandoned": abandoned})
            self._is_at_an_erased_pause = not self._goes_back

    def _own_call(self) -> Call:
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
        """At a question that gets no answer, or in a resume that failed and was dismissed."""
        return bool(self._state.interrupts) or DELIVERY_MARK in metadata_of(self._state)

    @property
    def _resume(self) -> Any:
        return self._input.resume if isinstance(self._input, Command) else None

    @property
    def _has_bare_answer(self) -> bool:
        if isinstance(self._resume, dict):
            return not all(_INTERRUPT_ID.fullmatch(str(key)) for key in self._resume)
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
        """It only resumes. With no input, a checkpoint id makes LangGraph fork the thread."""
        if not isinstance(self._input, Command):
            return self._input is None and not self._at
        changes = self._input.update is not None or self._input.goto or self._goes_back
        return bool(self.answered) or not changes

    def _meet_the_pause(self) -> None:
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
        """A graph of LangChain's messages would raise on it later, with the sender gone."""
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
