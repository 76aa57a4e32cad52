"""What a generated program can do and see outside itself, and the settings that it runs under."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.config import get_config
from langgraph.graph import add_messages
from langgraph.runtime import get_runtime
from pydantic import BaseModel


class State(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    notes: Annotated[dict, lambda old, new: old | new]


class Plan(Enum):
    FREE = "free"
    GOLD = "gold"


@dataclass
class RunAsDataclass:
    tenant: str = "default"
    dry_run: bool = False
    budget: Decimal = Decimal(0)
    plan: Plan = Plan.FREE
    regions: tuple = ()


class RunAsModel(BaseModel):
    tenant: str = "default"
    dry_run: bool = False
    budget: Decimal = Decimal(0)
    plan: Plan = Plan.FREE
    regions: tuple = ()


class RunAsDict(TypedDict, total=False):
    tenant: str
    dry_run: bool
    budget: Decimal
    plan: Plan
    regions: tuple


CONTEXTS = {kind.__name__: kind for kind in (RunAsDataclass, RunAsModel, RunAsDict)}


def settings_for(tenant, thread, context):
    """The config and context of a call. With no `context`, it has no settings of its own."""
    if context is None:
        return {"configurable": {"thread_id": thread}}, None
    terms = {"until": date(2027, 1, 31), "cap": Decimal("9.50"), "codes": (1, 2)}
    config = {
        "configurable": {"thread_id": thread, "region": f"eu-{tenant}", "terms": terms},
        "recursion_limit": 200 + len(tenant),
        "tags": [f"tenant:{tenant}"],
        "metadata": {"ticket": f"T-{tenant}"},
    }
    fields = {"budget": Decimal("12.30"), "plan": Plan.GOLD, "regions": ("eu", "ch")}
    return config, CONTEXTS[context](tenant=tenant, dry_run=True, **fields)


def visible(config, context):
    """The settings as text, in which a changed type shows."""
    own = {name: config["configurable"].get(name) for name in ("region", "terms")}
    return {
        "configurable": typed(own),
        "context": typed(context),
        "recursion_limit": config.get("recursion_limit") if context else None,
        "tags": [tag for tag in config.get("tags", ()) if tag.startswith("tenant:")],
        "metadata": config.get("metadata", {}).get("ticket"),
    }


def typed(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {typed(value[key])}" for key in sorted(value)) + "}"
    return f"[{', '.join(map(typed, value))}]" if isinstance(value, list) else repr(value)


def order(ref, count=1):
    line = {"price": Decimal("4.20"), "due": date(2027, 2, 1), "count": count}
    return {"ref": ref, "total": Decimal("300.00"), "lines": [line]}


def _thread():
    return get_config()["configurable"]["thread_id"]


class World:
    """A question is known by its thread and its `ref`."""

    def __init__(self):
        self.effects, self.answers, self.passed = [], [], []
        self.waivers, self._tries = set(), Counter()

    def act(self, args):
        settings = visible(get_config(), get_runtime().context)
        self.effects.append(((_thread(), args["ref"]), typed(args), settings))

    def heard(self, ref, approved):
        self.answers.append(((_thread(), ref), bool(approved)))

    def waives(self, ref):
        return (_thread(), ref) in self.waivers

    def fail_once(self, ref):
        self._tries[_thread(), ref] += 1
        if self._tries[_thread(), ref] == 1:
            raise ConnectionError("The bank did not answer.")

    def go_past(self, site, version):
        self.passed.append((_thread(), site))


class Model(BaseChatModel):
    """Makes one turn's calls after another, and then only talks."""

    tool: str
    turns: list[list[str]]

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        turn = sum(isinstance(message, AIMessage) for message in messages)
        refs = self.turns[turn] if turn < len(self.turns) else []
        calls = [{"name": self.tool, "args": {"ref": r, "count": 1}, "id": r} for r in refs]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Ok.", tool_calls=calls))])
