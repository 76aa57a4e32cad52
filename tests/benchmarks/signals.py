"""Whether capturing a signal slows down as its scope fills."""

import statistics
import subprocess
import time
from contextlib import ExitStack

from tests.support.desk import Desk
from tests.support.processes import PYTHON, ROOT

_ROUNDS = 200
_WARM_UP = 20
_SIGNAL = {
    "action": "regenerate",
    "producer": "writer",
    "task_type": "follow-up",
    "artifact_type": "sms",
    "artifact_id": "one",
    "artifact_version": 1,
}
_TERMS = {"window_seconds": 30 * 86400, "result_if_met": "blacklist"}
#: One rule is met by everything. The others never are, so a count that read the scope to look for
#: their few signals would read all of it.
_RULES = {
    "met": {"threshold": 100, "applies_when": {"task_type_prefix": "follow"}},
    **{
        scope: {"threshold": 10_000, "scope": scope, "applies_when": {"artifact_type": "sms"}}
        for scope in ("task", "partition", "producer")
    },
}


def capture_times_ms(template, folder, *, sizes=(10_000, 100_000)):
    """The median time of `POST /signals` at each size, in turns so that all meet one machine."""
    with ExitStack() as stack:
        desks = [stack.enter_context(Desk(template, folder / str(size))) for size in sizes]
        for desk, size in zip(desks, sizes, strict=True):
            _fill(desk, size)
        rounds = [[_time_one(desk) for desk in desks] for _ in range(_WARM_UP + _ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[_WARM_UP:], strict=True)]


def _fill(desk, size):
    desk.prints_output = False
    command = [PYTHON, "-m", "tests.benchmarks.seed_signals", str(size)]
    subprocess.run(command, env=desk.env, cwd=ROOT, check=True)
    desk.serve()
    for name, terms in _RULES.items():
        desk.admin.ok("PUT", f"/rules/{name}", _TERMS | terms)


def _time_one(desk):
    started = time.perf_counter()
    captured = desk.agent.ok("POST", "/signals", _SIGNAL)
    taken = time.perf_counter() - started
    assert captured["rule_id"] == "met"
    return 1000 * taken
