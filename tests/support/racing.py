import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from feedback.log.transactions import borrowed_connection
from feedback.log.writing import writing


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


@contextmanager
def log_locked(actor):
    """Have another thread hold the project's write lock."""
    held, done = threading.Event(), threading.Event()

    def hold():
        with borrowed_connection(), writing(actor):
            held.set()
            done.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    assert held.wait(30)
    try:
        yield
    finally:
        done.set()
        holder.join()
