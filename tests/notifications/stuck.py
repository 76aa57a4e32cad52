"""Answers that get stuck, and a clock that a test moves."""

from datetime import timedelta

import pytest
from django.utils import timezone

from notifications.stuck import alerts

WAIT = timedelta(minutes=5)


class Clock:
    def __init__(self, monkeypatch):
        self._monkeypatch, self._ahead, real = monkeypatch, timedelta(0), timezone.now
        monkeypatch.setattr(timezone, "now", lambda: real() + self._ahead)

    def move(self, time):
        self._ahead += time

    def sweep_after(self, time=alerts.GATHERING_TIME):
        self.move(time)
        self._monkeypatch.setattr(alerts, "_next_look", 0)
        alerts.sweep()


@pytest.fixture
def clock(project, monkeypatch):
    """Its sweeps leave the projects of other tests alone."""
    everywhere = alerts.not_yet_alerted
    monkeypatch.setattr(alerts, "not_yet_alerted", lambda: everywhere().filter(project=project.id))
    return Clock(monkeypatch)


def report(project, count=1, *, thread_id="t", protocol=1, **fields):
    thread = {"graph": "g", "thread_id": thread_id}
    token = project.agent.ok("POST", "/threads/lease", thread | {"protocol": protocol})["token"]
    question = {"fingerprint": "v1:a", "title": "Pay?", "prompt": "Pay?"} | fields
    pauses = [question | {"interrupt_id": f"i{number}"} for number in range(count)]
    body = thread | {"token": token, "pauses": pauses}
    return project.agent.ok("POST", "/threads/report", body)["requests"]


def decided(project, decision="approve", *, by=None, **fields):
    (request,) = report(project, **fields)
    return (by or project.reviewer).decide(request, decision)


def claim(project):
    return project.agent.ok("POST", "/deliveries/claim", {"graph": "g", "resumer": "r"})["claim"]


def finish(project, state="failed", cause="KeyError: 'tenant'", **outcome):
    """The next delivery. It gives that delivery's id."""
    claimed = claim(project)
    body = {"token": claimed["lease"]["token"], "state": state, "cause": cause, **outcome}
    project.agent.ok("POST", f"/deliveries/{claimed['delivery']['id']}/finish", body)
    return claimed["delivery"]["id"]
