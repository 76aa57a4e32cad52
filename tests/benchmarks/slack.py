"""How soon a click is acknowledged while agents keep the desk busy."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.notifications.slack.stand_in import StandIn
from tests.notifications.slack.team import Team, linked
from tests.support.api import Api
from tests.support.desk import Desk
from tests.support.samples import event

_CARDS_PER_CHANNEL = 2
_LONGEST_LOAD_SECONDS = 300


def acknowledgement_p99_ms(template, folder, *, clicks=200, clients=16):
    """Each click approves another request, and its card is updated while the next are made."""
    with StandIn() as slack, Desk(template, folder, **slack.settings()) as desk:
        desk.prints_output = False
        linked(desk).serve()
        teams = [Team(slack, desk) for _ in range(clicks // _CARDS_PER_CHANNEL)]
        asked = [(team, team.ask()[1]) for team in teams for _ in range(_CARDS_PER_CHANNEL)]
        done = threading.Event()
        with ThreadPoolExecutor(clients) as pool:
            loads = [pool.submit(_post_feedback, desk, done) for _ in range(clients)]
            try:
                times = [_milliseconds_to_approve(team, card) for team, card in asked]
            finally:
                done.set()
        assert all(load.result() for load in loads)
        assert len(desk.agent.requests(state="approved")) == len(asked)
    return statistics.quantiles(times, n=100, method="inclusive")[-1]


def _post_feedback(desk, done):
    """Returns how many events it posted."""
    posted, deadline = 0, time.monotonic() + _LONGEST_LOAD_SECONDS
    with Api(desk.url, desk.agent.secret) as agent:
        while not done.is_set() and time.monotonic() < deadline:
            agent.ok("POST", "/feedback", event())
            posted += 1
    return posted


def _milliseconds_to_approve(team, card):
    started = time.perf_counter()
    team.reviewer.click(card, "Approve")
    return 1000 * (time.perf_counter() - started)
