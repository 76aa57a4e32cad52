"""The desk's side of a thread with 500 parallel pauses, and how long another writer waits."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.figures import Figure
from tests.benchmarks.peer import FEEDBACK
from tests.reviews.console.scenes import PausedThread, question
from tests.support.desk import Desk

SIZE = 500


def _beside_a_writer(desk, work):
    """The seconds that `work` takes, and the milliseconds of the slowest write meanwhile."""
    waits = [0]
    with ThreadPoolExecutor(1) as pool:
        timed = pool.submit(_seconds, work)
        while not timed.done():
            waits.append(_seconds(lambda: desk.admin.ok("POST", "/feedback", FEEDBACK)))
            time.sleep(0.02)
    return timed.result(), 1000 * max(waits)


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _deliver_all(thread):
    thread.claim(batch=True)
    ids = [each["id"] for each in (thread.claimed["delivery"], *thread.claimed["others"])]
    assert len(ids) == SIZE
    renewal = {"token": thread.claimed["lease"]["token"], "attempted": True, "deliveries": ids}
    thread.agent.ok("POST", f"/deliveries/{ids[0]}/renew", renewal)
    outcome = {"state": "delivered", "run": "finished"}
    thread.finish(others=dict.fromkeys(ids[1:], outcome), **outcome)


def figures(template, folder):
    pauses = [question(f"i{number}") for number in range(SIZE)]
    with Desk(template, folder) as desk:
        desk.prints_output = False
        thread = PausedThread(desk.serve().agent, pauses[0], protocol=2)
        desk.admin.ok("POST", "/feedback", FEEDBACK)
        filing, while_filing = _beside_a_writer(desk, lambda: thread.report(pauses=pauses))
        again = _seconds(lambda: thread.report(pauses=pauses))
        for request in desk.agent.requests(thread_id=thread.name):
            desk.reviewer.decide(request)
        delivering, while_delivering = _beside_a_writer(desk, lambda: _deliver_all(thread))
    yield Figure("A report of 500 new pauses", filing, "s")
    yield Figure("  the slowest other write meanwhile", while_filing, "ms", at_most=100)
    yield Figure("The same report again", again, "s")
    yield Figure("Claiming, attempting and finishing 500 answers", delivering, "s")
    yield Figure("  the slowest other write meanwhile", while_delivering, "ms", at_most=100)
