"""What a key's rate limit adds to a call. Needs `redis-server`."""

import time
from uuid import uuid4

from tests.support.processes import free_port, redis_server

CALLS = 50_000


def rate_limit_microseconds():
    """For one call: counted alone, and counted with other processes."""
    from feedback.access.rates import RateLimit

    def timed(limit):
        key_id = uuid4()
        limit.count(uuid4())
        time.sleep(1)  # For its thread to connect.
        started = time.process_time()
        for _ in range(CALLS):
            limit.count(key_id)
        return (time.process_time() - started) / CALLS * 1e6

    port = free_port()
    with redis_server(port):
        return timed(RateLimit("")), timed(RateLimit(f"redis://127.0.0.1:{port}"))
