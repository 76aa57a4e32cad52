"""New input drops a thread's pending step, and a model refuses a tool call that has no result."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
    convert_to_openai_messages,
)
from langgraph.channels import LastValue
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import StateSnapshot

from feedback.client.documents import to_json
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.internals import any_failed, pending_by_task
from feedback.client.masks import mask_credentials
from feedback.client.resuming.options import DELIVERY_MARK

_WITHDRAWN = "This call was not run: its request for approval was withdrawn."
_BROKEN_OFF = "This call has no result, because its run failed. It may have had its effect."


def given_messages(values: Any) -> list[Any]:
    """Those of a graph's input or state, as they are."""
    is_mapping = isinstance(values, Mapping)
    given = values.get("messages") if is_mapping else getattr(values, "messages", None)
    return given if isinstance(given, list) else [given] if given else []


def messages_in(values: Any) -> list[BaseMessage]:
    return [_as_message(each) for each in given_messages(values)]


def _as_message(given: Any) -> BaseMessage:
    try:
        return convert_to_messages([given])[0]
    except Exception:  # A graph may keep its messages in a form of its own.
        return HumanMessage(json.dumps(mask_credentials(to_json(given)), ensure_ascii=False))


def with_calls_closed(input: Any, driver: Driver, state: StateSnapshot) -> Any:
    channel = driver.graph.channels.get("messages")
    if not state.tasks or channel is None or isinstance(channel, LastValue):
        return input
    # The live state has the results of the step's finished calls, which the checkpoint lacks.
    stored, has_failed = driver.state(state.config).values, any(t.error for t in state.tasks)
    return _closed(input, stored, messages_in(state.values), has_failed)


def with_subgraphs_calls_closed(input: Any, values: Any, left: CheckpointTuple) -> Any:
    """For a subgraph that remembers its `values` between runs. Its last run ended at `left`."""
    writes = left.pending_writes or ()
    has_failed = DELIVERY_MARK in left.metadata and any_failed(writes)
    if not has_failed and not any(pending_by_task(writes).values()):
        return input
    written = [m for _, channel, value in writes for m in messages_in({channel: value})]
    return _closed(input, values, written, has_failed)


def open_calls(input: Any, values: Any) -> list[Any]:
    """Those of the model's last turn in `values` that have no result there, nor in the input."""
    stored = messages_in(values)
    turn = next((m for m in reversed(stored) if isinstance(m, AIMessage)), None)
    if turn is None:
        return []
    closed = _results(stored + messages_in(input))
    return [call for call in turn.tool_calls if call["id"] not in closed]


def _closed(input: Any, values: Any, written: list[BaseMessage], has_failed: bool) -> Any:
    finished, why = _results(written), _BROKEN_OFF if has_failed else _WITHDRAWN
    closing: list[Any] = [
        finished.get(call["id"])
        or ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")
        for call in open_calls(input, values)
    ]
    if not closing:
        return input
    if all(isinstance(each, Mapping) for each in given_messages(values)):
        closing = list(convert_to_openai_messages(closing))
    return _fields_of(input) | {"messages": [*closing, *given_messages(input)]}


def _fields_of(input: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(input):
        return {each.name: getattr(input, each.name) for each in dataclasses.fields(input)}
    return dict(input)


def _results(messages: list[BaseMessage]) -> dict[str, ToolMessage]:
    return {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
