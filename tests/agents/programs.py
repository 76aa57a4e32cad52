"""Programs as text, for tests that change them. What says "Thanks" is another node or tool."""

HEADER = """
import functools, os
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from functools import partial
from langgraph.graph import StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

def graph_of(context=None, **nodes):
    builder = StateGraph(dict, context_schema=context).add_sequence(list(nodes.items()))
    return builder.set_entry_point(next(iter(nodes))).compile()

def thank(state):
    return "Thanks"
"""

PLAIN = '''
LIMIT = 200
UNUSED = 1
TOKEN_LIMIT = 9
COUNTRIES = frozenset({"de", "fr"})
FEE = Decimal("4.20")
seen = []
few, many = (lambda n: n < 1), (lambda n: n > 1)

def needs_review(total, margin=5, *, strict=True):
    return total > LIMIT or any(many(c) for c in COUNTRIES)

def refund(state):
    """Pay back."""
    total = state["total"]
    # Large ones only.
    if needs_review(total + FEE):
        seen.append(interrupt(TOKEN_LIMIT))

graph = graph_of(refund=refund, thank=thank)
'''

WRAPPED = """
def audited(function):
    @functools.wraps(function)
    def wrapper(state):
        return function(state or {})
    return wrapper

@functools.cache
def rate():
    return 3

def double(total):
    return total * 2

def check(region, total, floor):
    return RULES[region](total) * rate() > floor

RULES = {"any": double}
checked = partial(check, "eu", floor=10)

def above(limit):
    @audited
    async def refund(state):
        if checked(state["total"]) > limit:
            interrupt("Pay?")
    return refund

graph = graph_of(refund=above(200))
"""

CLASSES = """
class Tier(Enum):
    GOLD = 1

@dataclass(slots=True)
class Terms:
    days: int = 30

class Settings(BaseModel):
    cap: int = 7
    unread: int = 1

@dataclass
class Context:
    tries: int

    def is_tired(self):
        return self.tries > 3

settings = Settings()

class Base:
    def is_large(self, total):
        return total > self.limit

class Shop(Base):
    FLOOR = 5

    def __init__(self, limit):
        self.limit = limit
        self.graph = graph_of(Context, refund=self.refund, thank=self.thank)

    @property
    def share(self):
        return 0.5

    def is_large(self, total):
        return super().is_large(total * self.share + self.FLOOR)

    def refund(self, state, runtime):
        if self.is_large(settings.cap) and Terms().days and not runtime.context.is_tired():
            interrupt(Tier.GOLD)

    def thank(self, state):
        return "Thanks"

graph = Shop(200).graph
"""

MODULES = """
import rules
from rules import BOOT

def refund(state):
    from fraud import scores
    if state["total"] > rules.LIMIT or scores.is_risky(state["total"]):
        interrupt((BOOT, rules.BOOT))

graph = graph_of(refund=refund)
# file: rules
import uuid
LIMIT = 200
OTHER = 1
BOOT = 1
# file: fraud/__init__
# file: fraud/scores
def is_risky(total):
    return total > 3
"""

NESTED = """
def ask(state):
    total = state["total"]
    return total > 200 and interrupt("Pay?")

inner = graph_of(ask=ask, thank=thank)

def call_inner(state):
    return inner.invoke(state | {"when": "before"})

graph = graph_of(middle=graph_of(call=call_inner, thank=thank), thank=thank)
PATH = ["middle", "call", "ask"]
"""

FUNCTIONAL = """
from langgraph.func import entrypoint, task

@task(name="check")
def review(total):
    return total > 200 and interrupt("Pay?")

thanks = task(thank)

@entrypoint()
def flow(total):
    return review(total + 1).result() and thanks(total).result()

graph, PATH = flow, ["flow", "check"]
"""

AGENT = '''
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware, HumanInTheLoopMiddleware, ToolRetryMiddleware
)
from langchain_core.tools import tool
from tests.agents.graphs import ScriptedModel

@tool("pay")
def refund(amount: int):
    """Pay back."""
    return amount > 200 and interrupt("Pay?")

@tool
def greet():
    """Greet."""
    return "Thanks"

def is_large(request):
    return request.tool_call["args"]["amount"] > 9

class Audit(AgentMiddleware):
    def __init__(self, users):
        self.users = users

    def before_model(self, state, runtime):
        print("Thanks")

    def wrap_tool_call(self, request, handler):
        return handler(request)

gates = {"pay": {"allowed_decisions": ["approve", "reject"], "when": is_large}, "greet": True}
middleware = [
    Audit(["root"]),
    HumanInTheLoopMiddleware(gates, interrupt_mode="per_call"),
    ToolRetryMiddleware(max_retries=1),
]
graph = create_agent(ScriptedModel(calls=[]), [refund, greet], middleware=middleware)
PATH, TOOLS = ["tools"], ["pay"]
'''

STATEFUL = """
calls, client, log = 0, None, []

class Till:
    def __init__(self):
        self.count = 0

    @functools.cached_property
    def drawer(self):
        return 5

    def ring(self):
        self.count += self.drawer // 5

def counter():
    total = 0
    def count():
        nonlocal total
        total += 1
    return count

till, count = Till(), counter()

def refund(state):
    global calls, client
    calls, client = calls + 1, client or Till()
    log.append(Till())
    till.ring()
    count()

graph = graph_of(refund=refund)
"""

AWKWARD = """
from unittest.mock import MagicMock
from django.utils.functional import SimpleLazyObject

class Hostile:
    def __getattribute__(self, name):
        raise RuntimeError(name)

woken, loop, LIMIT, HUGE = [], [], 200, 10**5000
loop.append(loop)
lazy, mock, hostile = SimpleLazyObject(lambda: woken.append(1)), MagicMock(), Hostile()

def refund(state):
    import not_installed
    return refund(graph), undefined, loop, [lazy, mock, hostile, HUGE, LIMIT, "\\ud800"]

graph = graph_of(refund=lambda state: None)
graph.nodes["refund"].bound.func = refund
"""
