"""An answer that waits for its thread's other tool calls is woken when they are decided."""

from reviews.delivery.langgraph_server import wakeups
from reviews.delivery.langgraph_server.wakeups import OTHER_CALLS_WAIT
from reviews.models import Delivery
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question


def test_an_earlier_tool_that_failed_keeps_no_answer_waiting(project):
    thread = PausedThread(project.agent)
    project.reviewer.decide(thread.request)
    thread.deliver(question("next"), **OUTCOMES["Tool failed"])
    project.reviewer.decide(*project.agent.pending(thread.name))
    thread.deliver(question("next"), state="waiting", cause=OTHER_CALLS_WAIT)
    parked = Delivery.objects.waiting().filter(project=project.id)
    wakeups.park_if_waiting_for_other_calls(parked.get().id)
    assert not parked.ready().exists()

    wakeups._unpark()

    assert parked.ready().exists()
