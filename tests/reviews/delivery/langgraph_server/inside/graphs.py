"""Graphs under test. They run in LangGraph Server's environment, which adds the checkpointer."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send, interrupt

from feedback.client.langgraph import ask_approval

FOLDER = Path(os.environ["AGENT_DIR"])


class State(TypedDict, total=False):
    args: Any
    answer: Any
    left: Any
    right: Any


def thread_id():
    return get_config()["configurable"]["thread_id"]


def is_set(switch):
    return (FOLDER / f"{thread_id()}.{switch}").exists()


def did(**effect):
    with (FOLDER / "effects.jsonl").open("a") as file:
        file.write(json.dumps({"thread": thread_id(), **effect}) + "\n")


def in_a_row(*nodes, **options):
    return StateGraph(State, **options).add_sequence(nodes).add_edge(START, nodes[0].__name__)


def ask(state):
    return {"answer": interrupt("Go on?")}


def act(state):
    while is_set("slow"):
        time.sleep(0.02)
    did(answer=state["answer"])


def pay(state):
    approval = ask_approval("refund", state["args"])
    did(approved=approval.approved, args=approval.args)


def ask_twice(state):
    first = interrupt("Go on?")
    while is_set("slow"):
        time.sleep(0.02)
    if is_set("broken"):
        raise RuntimeError("The bank is down")
    did(answers=[first, interrupt("Go on?")])


def ask_for_anything(state):
    did(answer=interrupt("What?", response_schema={"title": "Anything"}))


@dataclass
class Tenant:
    tenant: str = "nobody"


def ask_for_whom(state, runtime: Runtime):
    interrupt("Go on?")
    did(tenant=get_config()["configurable"].get("tenant"), context=runtime.context.tenant)


def note_settings(state, runtime: Runtime):
    config = get_config()
    did(
        configurable={k: v for k, v in config["configurable"].items() if isinstance(v, str | bool)},
        context=runtime.context.tenant,
        metadata=config["metadata"].get("ticket"),
        limit=config.get("recursion_limit"),
        tags=[tag for tag in config.get("tags", ()) if ":" not in tag],
    )


def note_settings_again(state, runtime: Runtime):
    note_settings(state, runtime)


def ask_unless_open(state):
    return {"answer": is_set("open") or interrupt("Go on?")}


def ask_about_a_price(state):
    return {"answer": interrupt(f"Pay {800 if is_set('deployed') else 80}?")}


def ask_about_one(number):
    did(number=number, answer=interrupt(f"Number {number}?"))


def ask_like_the_middleware(state):
    calls = [{"name": "refund", "args": {"amount": 80}}]
    configs = [{"action_name": "refund", "allowed_decisions": ["approve", "reject"]}]
    return {"answer": interrupt({"action_requests": calls, "review_configs": configs})}


def unreliable(state):
    time.sleep(0.1)  # The other branch pauses first.
    if is_set("broken"):
        raise RuntimeError("The bank is down")


def left(state):
    return {"left": interrupt("Left?")}


def right(state):
    return {"right": interrupt("Right?")}


def route(state):
    if is_set("broken"):
        raise RuntimeError("No way on")
    return "act"


class Scripted(BaseChatModel):
    """Makes the calls that the user's message lists as JSON, and then ends."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, *args, **kwargs):
        if isinstance(messages[-1], ToolMessage):
            reply = AIMessage("Done.")
        else:
            calls = json.loads(messages[-1].content)
            reply = AIMessage("On it.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund(amount: int, api_key: str | None = None) -> str:
    """Pay a customer back."""
    if amount > 1000:
        raise ToolException("Over the limit")
    if is_set("broken"):
        raise RuntimeError("The bank is down")
    did(paid=amount, **({"api_key": api_key} if api_key else {}))
    return "Paid"


def look_up() -> str:
    """Needs no review."""
    did(looked_up=True)
    return "Found"


def gated(mode):
    gate = {
        "allowed_decisions": ["approve", "edit", "reject", "respond"],
        "when": lambda _: not is_set("open"),
    }
    tool = StructuredTool.from_function(refund, handle_tool_error=True)
    middleware = HumanInTheLoopMiddleware({"refund": gate}, interrupt_mode=mode)
    return create_agent(Scripted(), [tool, look_up], middleware=[middleware])


def inside(agent):
    return StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()


def in_a_tool(mode):
    def delegate(task: str) -> str:
        """Have another agent do it."""
        return gated(mode).invoke({"messages": [task]})["messages"][-1].content

    return create_agent(Scripted(), [delegate])


def renamed(config):
    """Stands for a deploy that renames the paused node."""
    thread = config["configurable"].get("thread_id")
    return after_a_deploy if (FOLDER / f"{thread}.deployed").exists() else simple


batched, per_call = gated("batched"), gated("per_call")
after_a_deploy = in_a_row(left).compile()
simple = in_a_row(ask, act).compile()
refunds = in_a_row(pay).compile()
twice = in_a_row(ask_twice).compile()
anything = in_a_row(ask_for_anything).compile()
tenants = in_a_row(ask_for_whom, context_schema=Tenant).compile()
parallel = in_a_row(left).add_node(right).add_edge(START, "right").compile()
nested = StateGraph(State).add_node("inner", simple).add_edge(START, "inner").compile()
routed = in_a_row(ask).add_node(act).add_conditional_edges("ask", route, ["act"]).compile()
stopped = in_a_row(ask, act).compile(interrupt_before=["act"])
settings = in_a_row(note_settings, ask, note_settings_again, context_schema=Tenant).compile()
half_broken = in_a_row(ask, act).add_node(unreliable).add_edge(START, "unreliable").compile()
skipping = in_a_row(ask_unless_open, act).compile()
drifting = in_a_row(ask_about_a_price, act).compile()
own_format = in_a_row(ask_like_the_middleware, act).compile()
many = (
    StateGraph(State)
    .add_node(ask_about_one)
    .add_conditional_edges(START, lambda s: [Send("ask_about_one", n) for n in range(s["args"])])
    .compile()
)
batched_inside, per_call_inside = inside(batched), inside(per_call)
batched_in_tool, per_call_in_tool = in_a_tool("batched"), in_a_tool("per_call")


def send_terms(state):
    did(approved=ask_approval("send", attachments=[("terms.txt", "Pay in 30 days.")]).approved)


with_files = StateGraph(MessagesState).add_node(send_terms).add_edge(START, "send_terms").compile()
