"""What sending provenance adds to a run that langgraph-xai already instruments."""

import statistics
import time

from langgraph_xai import XAIRuntime

from feedback.client.connection import connect
from feedback.client.xai.collector import recorder_for
from tests.agents.common import on_thread
from tests.agents.graphs import chain
from tests.provenance.samples import decides

ROUNDS = 15
RUNS_A_ROUND = 30


def provenance_overhead_percent(desk):
    """For a ten-node graph, run back to back against a desk that is serving.

    Sending competes with the runs for the interpreter, so each round's time includes it, up to the
    last run's end. What is then still on its way is waited for outside the clock.
    """
    plain, recorded = XAIRuntime(), XAIRuntime()
    recorder = recorder_for(recorded, lambda: connect(desk.url, desk.agent.secret))
    graphs, ratios = [_ten_nodes(plain), _ten_nodes(recorded)], []
    for number in range(1 + ROUNDS):
        without, with_ours = (_seconds(graph, number) for graph in graphs)
        assert recorder.flush(timeout=60), "the provenance did not arrive"
        ratios.append(with_ours / without)
    return 100 * (statistics.median(ratios[1:]) - 1)


def _ten_nodes(runtime):
    steps = {f"step{number}": lambda _: {"notes": ["done"]} for number in range(9)}
    return runtime.instrument(chain(weigh=decides(runtime, "Refund", days=3), **steps))


def _seconds(graph, round_):
    started = time.perf_counter()
    for number in range(RUNS_A_ROUND):
        graph.invoke({"notes": []}, on_thread(f"{round_}-{number}"))
    return time.perf_counter() - started
