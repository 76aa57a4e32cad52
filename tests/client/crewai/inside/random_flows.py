"""Runs generated flows twice: answered on the spot, and pausing at a `FakeDesk`."""

import json
import random
import sys
from pathlib import Path

from crewai.flow import Flow, and_, human_feedback, listen, router, start

from feedback.client.crewai import DeskProvider
from feedback.client.errors import Misconfigured
from feedback.client.testing import FakeDesk


class OnTheSpot:
    def __init__(self):
        self.asked = []

    def request_feedback(self, context, flow):
        self.asked.append(context.method_name)
        return ""  # CrewAI then takes the first outcome.


def generated(seed, provider):
    dice, events, methods = random.Random(seed), [], {}
    for name in (f"m{index}" for index in range(dice.randint(3, 6))):
        kind = dice.choice(["plain", "text", "choice", "router"] if events else ["plain", "text"])
        outcomes = [f"{name}-yes", f"{name}-no"]
        method = _returning(name, outcomes[0])
        if kind in {"text", "choice"}:
            emit = outcomes if kind == "choice" else None
            method = human_feedback(message=name, emit=emit, provider=provider)(method)
        shape = dice.random()
        if not events or (shape < 0.1 and kind != "router"):
            method = start()(method)
        else:
            joins = shape > 0.85 and len(events) > 1
            heard = and_(*dice.sample(events, 2)) if joins else dice.choice(events[-3:])
            method = (router if kind == "router" else listen)(heard)(method)
        methods[name] = method
        events += outcomes if kind in {"choice", "router"} else [name]
    return type(Flow)(f"Flow{seed}", (Flow,), methods | {"__module__": __name__})


def _returning(name, value):
    def method(self):
        return value

    method.__name__ = method.__qualname__ = name
    return method


def through_the_desk(seed):
    """The questions that were asked, or None if the flow failed and said why."""
    asked = []
    with FakeDesk() as desk:
        try:
            generated(seed, DeskProvider(name="generated"))(suppress_flow_events=True).kickoff()
        except Misconfigured:
            return None
        while desk.pending():
            asked.append(name := desk.pending()[0].title)
            delivery = desk.respond(value=f"{name}-yes").delivery
            if delivery.state != "delivered":
                assert "would never be asked" in delivery.cause, delivery
                return None
    return sorted(asked)


results = []
for seed in range(int(sys.argv[1])):
    spot = OnTheSpot()
    generated(seed, spot)(suppress_flow_events=True).kickoff()
    results.append({"seed": seed, "unpaused": sorted(spot.asked), "desk": through_the_desk(seed)})
Path(sys.argv[2]).write_text(json.dumps(results))
