"""A graph with syntax that Python's versions compile or parse differently. Prints its digests."""

import functools
import json
import os
import re
import time
import uuid
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from feedback.client.langgraph.code import code_behind

LIMIT = Decimal("200.00")
COUNTRIES = frozenset({"de", "fr", "nl", "ch", "jp"})
WINDOW = (date(2026, 1, 1), timedelta(days=30), re.compile(r"\d+ €"), b"\x00", None, -1.5)
STARTED = time.time()
WORKER = f"{os.getpid()}-{uuid.uuid4()}"
LOGGER = __name__
LABEL = WORKER[:8]


class Tier(Enum):
    GOLD = 1
    PLAIN = 2


class Band(NamedTuple):
    low: int
    high: int = 9


@dataclass(frozen=True, slots=True)
class Policy:
    factor: int = 2
    made: float = field(default_factory=time.time)

    @property
    def ceiling(self):
        return LIMIT * self.factor if self.made else 0

    def __call__(self, total):
        return total > self.ceiling


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        print(STARTED, WORKER, LOGGER, LABEL, __file__)
        return function(*args, **kwargs)

    return wrapper


policy = Policy()
small, large = (lambda n: n < 5), (lambda n: (lambda: n > 500)())


async def lookup(rows, /, *more, strict=True, **rest):
    async with rows as opened:
        return [row async for row in opened if await row.ok]


@logged
def refund(state: dict, band=Band(1)) -> dict:  # noqa: B008
    """Pay a customer back."""
    total: int = state["total"]
    lines = {name: [n for n in counts if small(n) or large(n)] for name, counts in state["lines"]}
    title = f"{total:>{band.high}.2f} {total!r} {total=} {{é}} for {state['name']:{total}}"
    match state:
        case {"tier": Tier.GOLD, **rest} if (country := rest.get("country")) in COUNTRIES:
            return {"country": country, "by": lookup, "in": WINDOW[1:]}
        case [Band(low=0), *_] | None:
            pass
    try:
        assert total not in {1, 2, "three"}, "a test order"
    except* ValueError as error:
        raise RuntimeError from error
    finally:
        del lines
    return {"ok": not policy(total) or interrupt(title)}


graph = StateGraph(dict).add_node(refund).add_edge(START, "refund").compile()


def report():
    print(json.dumps(code_behind(graph, ["refund"])))


if __name__ == "__main__":
    report()
