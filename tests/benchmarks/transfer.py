"""Whether import and export take linear time and flat memory."""

import subprocess
import time
from dataclasses import dataclass

from tests.support.desk import Desk
from tests.support.processes import PYTHON, ROOT

SIZES = (100_000, 1_000_000)

# Linux starts a child's peak memory at its parent's, so a small process stands in between.
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Cost:
    microseconds_a_row: float
    peak_megabytes: float


def transfer_costs(template, folder, *, sizes=SIZES):
    """By `import` or `export`, the cost at each size. Each size has an empty desk of its own."""
    costs = {"import": [], "export": []}
    for size in sizes:
        with Desk(template, folder / str(size)) as desk:
            given, taken = desk.folder / "scores.csv", desk.folder / "feedback.jsonl"
            _write_scores(given, size)
            start_up, _ = _measure(desk, "exportfeedback", "-o", taken)
            for name, *arguments in (("import", given), ("export", "-o", taken)):
                seconds, megabytes = _measure(desk, f"{name}feedback", *arguments)
                costs[name].append(Cost(1e6 * (seconds - start_up) / size, megabytes))
            with taken.open("rb") as lines:
                assert sum(1 for _ in lines) == size
    return costs


def growth(costs):
    """Of the time for a row, and of memory, from the smallest size to the largest. 1 is none."""
    small, large = costs[0], costs[-1]
    return (
        large.microseconds_a_row / small.microseconds_a_row,
        large.peak_megabytes / small.peak_megabytes,
    )


def _write_scores(path, size):
    """With no ids, which is the harder case: the import must remember every row that it saw."""
    with path.open("w") as file:
        file.write("source,category,target_type,target_id,occurred_at,score,comment\n")
        for n in range(size):
            at = f"2026-03-{n % 28 + 1:02} 10:{n % 60:02}"
            file.write(f'human,rating,run,run-{n},{at},0.{n % 100},"Clear, but long ({n})"\n')


def _measure(desk, *arguments):
    started = time.perf_counter()
    command = [PYTHON, "-c", PRINT_PEAK_KIB, PYTHON, ROOT / "manage.py", *arguments]
    peak_kib = int(subprocess.check_output(command, env=desk.env, cwd=ROOT))
    return time.perf_counter() - started, peak_kib * 1024 / 1e6
