"""Small graphs and agents for tests to build in their own process."""

import operator
from itertools import pairwise
from typing import Annotated, Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class Notes(TypedDict, total=False):
    item: Any
    notes: Annotated[list, operator.add]


def asks(question, **options):
    """A node that notes the answer to one question."""
    return lambda state: {"notes": [interrupt(question, **options)]}


def chain(saver=None, *, context_schema=None, compile_options=None, **nodes):
    builder = StateGraph(Notes, context_schema=context_schema)
    for name, node in nodes.items():
        builder.add_node(name, node)
    for start, end in pairwise([START, *nodes]):
        builder.add_edge(start, end)
    checkpointer = InMemorySaver() if saver is None else saver or None
    return builder.compile(checkpointer=checkpointer, **(compile_options or {}))


def side_by_side(saver=None, **nodes):
    builder = StateGraph(Notes)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile(checkpointer=saver or InMemorySaver())


def fanned_out(count, node, saver=None):
    """Runs the node once for each `item` up to `count`, all in one step."""
    sends = lambda state: [Send("ask", {"item": n}) for n in range(count)]  # noqa: E731
    builder = StateGraph(Notes).add_node("ask", node).add_conditional_edges(START, sends)
    return builder.compile(checkpointer=saver or InMemorySaver())


class ScriptedModel(BaseChatModel):
    """Makes its calls on the first turn, and then says that it is done."""

    calls: list[tuple[str, dict]]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        if any(isinstance(message, AIMessage) for message in messages):
            reply = AIMessage("Done.")
        else:
            calls = [
                {"name": name, "args": args, "id": f"call-{index}"}
                for index, (name, args) in enumerate(self.calls)
            ]
            reply = AIMessage("", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class SupportModel(ScriptedModel):
    """Refunds the amounts that a message names. Like a real model, it refuses an open call."""

    calls: list = []
    errors: list = []

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        made = [call["id"] for m in messages for call in getattr(m, "tool_calls", ())]
        assert sorted(made) == sorted(m.tool_call_id for m in messages if m.type == "tool")
        last = messages[-1]
        if last.type == "human" and self.errors:
            raise self.errors.pop()
        amounts = filter(str.isdigit, last.text.split()) if last.type == "human" else ()
        calls = [{"name": "refund", "args": {"amount": int(n)}, "id": n} for n in amounts]
        reply = AIMessage("" if calls else f"Re: {last.text}", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def gated_agent(calls, tools, gates, *, mode, saver=None, middleware=(), outer=()):
    """`gates` of None leaves the middleware out. `outer` goes around it, `middleware` within."""
    gate = [] if gates is None else [HumanInTheLoopMiddleware(gates, interrupt_mode=mode)]
    return create_agent(
        ScriptedModel(calls=calls),
        tools,
        middleware=[*outer, *gate, *middleware],
        checkpointer=InMemorySaver() if saver is None else saver or None,
    )
