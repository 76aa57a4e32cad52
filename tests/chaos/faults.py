"""The faults. Each says whether it was seen to happen, and counts only then."""

import json
import signal
import time
from contextlib import suppress

from redis import Redis

from tests.chaos.fleet import LEASE_SECONDS
from tests.support.waits import eventually

_PATIENCE_SECONDS = 120
_WOKE_TOO_LATE = "left to the next resumer"


def workers_at_work(fleet):
    """Gives a function that lists the workers whose graphs have acted since this call."""
    file = fleet.desk.folder / "effects.jsonl"
    file.touch()
    start = file.stat().st_size

    def since():
        fleet.check_that_none_died()
        with file.open() as effects:
            effects.seek(start)
            pids = {json.loads(line)["pid"] for line in effects if line.endswith("\n")}
        return [worker for worker in fleet.workers if worker.process.pid in pids]

    return since


def wait_for_every_worker(fleet):
    """Otherwise one worker would hide that the other has never come back."""
    at_work = workers_at_work(fleet)
    eventually(
        lambda: at_work() == fleet.workers,
        timeout=_PATIENCE_SECONDS,
        what="a delivery by every worker",
    )


def _caught_delivering(fleet, random):
    """A worker, at some point between an effect and the end of its delivery."""
    worker, at_work = random.choice(fleet.workers), workers_at_work(fleet)
    eventually(lambda: worker in at_work(), timeout=_PATIENCE_SECONDS, what="a delivery")
    time.sleep(random.uniform(0, 0.05))
    return worker


def kill_a_web_process(fleet, random):
    return random.choice(fleet.webs).kill_and_start()


def kill_a_worker(fleet, random):
    return _caught_delivering(fleet, random).kill_and_start()


def kill_the_scheduler(fleet, random):
    return fleet.scheduler.kill_and_start()


def pause_a_worker_past_its_lease(fleet, random):
    process = _caught_delivering(fleet, random).process
    process.signal(signal.SIGSTOP)
    before = process.output.count(_WOKE_TOO_LATE)
    time.sleep(LEASE_SECONDS * random.uniform(1.3, 2))
    process.signal(signal.SIGCONT)
    with suppress(AssertionError):
        return eventually(lambda: process.output.count(_WOKE_TOO_LATE) > before, timeout=3)
    return False


def flush_redis(fleet, random):
    with Redis("127.0.0.1", fleet.redis_port) as redis:
        redis.set("canary", 1)
        redis.flushall()
        return not redis.exists("canary")


def restart_redis(fleet, random):
    fleet.redis.kill()
    was_killed = fleet.redis.wait() == -signal.SIGKILL
    time.sleep(random.uniform(0.2, 1.5))
    fleet.start_redis()
    return was_killed


def restart_postgresql(fleet, random):
    return _interrupt_postgresql(fleet, random, fleet.postgres.stop)


def crash_postgresql(fleet, random):
    return _interrupt_postgresql(fleet, random, fleet.postgres.crash)


def _interrupt_postgresql(fleet, random, end):
    before = fleet.postgres.started_at
    _caught_delivering(fleet, random)
    end()
    time.sleep(random.uniform(0.2, 1.5))
    fleet.postgres.start()
    return fleet.postgres.started_at > before


#: There the worker is the whole desk.
EMBEDDED = (kill_a_worker, pause_a_worker_past_its_lease)
SCALED = (
    *EMBEDDED,
    kill_a_web_process,
    kill_the_scheduler,
    flush_redis,
    restart_redis,
    restart_postgresql,
    crash_postgresql,
)
