"""`make bench`: ratios measured in one run, on loopback, against their targets."""

import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx
from langgraph.types import Command

from tests.agents.common import on_thread
from tests.benchmarks.slack import acknowledgement_p99_ms
from tests.support.desk import Desk, seeded_template

ROUNDS = 200
WARM_UP = 20
# The graph notes its own end, so we need not ask for it while it is still running.
SETTLE_SECONDS = 0.15


def resume_times(desk):
    """Milliseconds for each way, taken in turns so that all meet the same machine."""
    os.environ.update(desk.env)
    from tests.benchmarks.graph import agent, graph

    desk.serve("bench=tests.benchmarks.graph:agent")
    times = {"direct": [], "finished": []}
    for number in range(WARM_UP + ROUNDS):
        direct = on_thread(f"direct-{number}")
        graph.invoke({"notes": []}, direct)
        started = time.time()
        graph.invoke(Command(resume=True), direct)
        times["direct"].append(time.time() - started)

        agent.invoke({"notes": []}, on_thread(f"desk-{number}"))
        (request,) = desk.agent.pending(f"desk-{number}")
        started = time.time()
        desk.reviewer.decide(request)
        time.sleep(SETTLE_SECONDS)
        times["finished"].append(desk.agent.delivery(request)["result"] - started)
    desk.server.stop()
    return {way: 1000 * statistics.median(taken[WARM_UP:]) for way, taken in times.items()}


def resident_megabytes(desk):
    """Of a desk with no graph, after it has served a page and decided some requests."""
    desk.serve()
    httpx.get(desk.url, follow_redirects=True).raise_for_status()
    for _ in range(ROUNDS):
        desk.reviewer.decide(desk.agent.file())
    status = Path(f"/proc/{desk.server.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+) kB", status)[1]) * 1024 / 1e6


def report(name, value, target, unit):
    print(
        f"{name:<52}{value:7.1f} {unit:<6}target {target}: {'met' if value <= target else 'MISSED'}"
    )
    return value <= target


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        seeded_template(Path(folder) / "template") as template,
        Desk(template, Path(folder)) as desk,
    ):
        times, megabytes = resume_times(desk), resident_megabytes(desk)
        desk.prints_output = False
        desk.server.stop()
        acknowledgement = acknowledgement_p99_ms(template, Path(folder) / "slack")
    print(f"Medians of {ROUNDS} rounds, on {os.cpu_count()} cores")
    print(f"{'A direct resume':<52}{times['direct']:7.1f} ms")
    print(f"{'From the decision to the graph having finished':<52}{times['finished']:7.1f} ms")
    ratio = times["finished"] / times["direct"]
    met = [
        report("Decision to graph finished, against direct", ratio, 10, "times"),
        report("Resident memory of `serve` with no graph", megabytes, 150, "MB"),
        report("Slack's acknowledgement under load, 99th percentile", acknowledgement, 500, "ms"),
    ]
    sys.exit(not all(met))


main()
