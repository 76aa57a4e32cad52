"""A context comes back whole, however its class fills it in."""

import threading
from dataclasses import InitVar, dataclass, field
from functools import cached_property

import pytest
from langgraph.types import interrupt
from pydantic import BaseModel

from feedback.client.langgraph import DeskWarning, supervise
from tests.agents.common import on_thread
from tests.agents.graphs import chain


@dataclass
class Run:
    tenant: str
    dry_run = False  # With no annotation, it is no field.


@dataclass
class Derived:
    tenant: str

    def __post_init__(self):
        self.client = threading.Lock()


@dataclass
class Seeded:
    mode: InitVar[str]
    dry_run: bool = field(init=False)
    client: object = field(default_factory=threading.Lock)

    def __post_init__(self, mode):
        self.dry_run = mode == "dry"


@dataclass
class OnDemand:
    tenant: str

    @property
    def client(self):
        return vars(self).setdefault("_client", threading.Lock())


class Lazy(BaseModel):
    tenant: str

    @cached_property
    def client(self):
        return threading.Lock()


def resumed_with(fake, context, read):
    seen = []

    def ask(state, runtime):
        seen.append(read(runtime.context))
        interrupt("Pay?")

    supervise(chain(ask=ask), name="g").invoke({"notes": []}, on_thread("t"), context=context)
    return fake.approve().delivery.state, seen[1:]


def test_an_attribute_that_is_no_field_is_kept(fake):
    context = Run("acme")
    context.dry_run = True

    assert resumed_with(fake, context, lambda run: run.dry_run) == ("delivered", [True])


def test_a_live_attribute_that_nothing_makes_again_holds_the_delivery(fake):
    context = Run("acme")
    context.client = threading.Lock()

    with pytest.warns(DeskWarning, match="`client`"):
        assert resumed_with(fake, context, lambda run: run.client) == ("needs_operator", [])


def test_a_class_with_an_init_var_is_not_constructed_again(fake):
    ending = resumed_with(fake, Seeded("dry"), lambda run: (run.dry_run, run.client.locked()))

    assert ending == ("delivered", [(True, False)])


@pytest.mark.parametrize("kind", [Derived, OnDemand, Lazy])
def test_a_client_that_the_class_makes_itself_needs_nothing(fake, kind):
    ending = resumed_with(fake, kind(tenant="acme"), lambda run: (run.tenant, run.client.locked()))

    assert ending == ("delivered", [("acme", False)])
