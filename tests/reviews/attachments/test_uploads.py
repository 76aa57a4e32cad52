"""Large files over real HTTP."""

from random import Random

import pytest

from feedback.client import SyncFeedbackManager
from feedback.client.langgraph import ask_approval, supervise
from feedback.client.wire import limits
from tests.agents.common import on_thread
from tests.agents.graphs import chain
from tests.support.files import PNG

pytestmark = pytest.mark.storage

MIB = 1024 * 1024


def manager_of(desk):
    return SyncFeedbackManager(desk.url, desk.agent.secret)


def test_the_most_that_the_limits_allow_arrives_whole(served):
    first, second = (Random(seed).randbytes(10 * MIB) for seed in (1, 2))
    files = [first, second + b"!", second, PNG]

    request = manager_of(served).ask("Large", "Large?", attachments=files, timeout=0)

    assert [each.left_out for each in request.attachments] == [None, "too_large", None, "no_room"]
    assert served.reviewer.get(f"/requests/{request.id}/attachments/2").content == second


@pytest.mark.filterwarnings("ignore:.*keeps threads in memory")
def test_a_call_that_is_refused_for_its_size_is_made_again_with_the_small_files(
    served, monkeypatch
):
    for limit in ("MAX_ATTACHMENT_BYTES", "MAX_ATTACHMENT_TOTAL_BYTES"):
        monkeypatch.setattr(limits, limit, 64 * MIB)  # Here only, so the desk answers 413.
    described = {"attachments": [bytes(34 * MIB), PNG]}
    graph, manager = chain(ask=lambda _: ask_approval("pay") and None), manager_of(served)
    agent = supervise(graph, name="refused", manager=manager, describe=lambda *_: described)

    agent.invoke({}, on_thread("refused"))
    asked = manager.ask("Large", "Large?", timeout=0, **described)

    for request in (*agent.pending(on_thread("refused")), asked):
        assert [each.left_out for each in request.attachments] == ["refused", None]
    assert len(agent.pending(on_thread("refused"))) == 1
