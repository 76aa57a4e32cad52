import threading
from concurrent.futures import ThreadPoolExecutor

from feedback.db.transactions import borrowed_connection


def race(calls):
    """Start all the calls at one moment, each on its own thread, and return their results."""
    calls = list(calls)
    start = threading.Barrier(len(calls))

    def run(call):
        start.wait()
        with borrowed_connection():
            return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))
