"""A real support graph, which puts its customer's words wherever an agent can."""

import base64
from contextlib import suppress

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from feedback.client.langchain import FeedbackCallbackHandler
from feedback.client.langgraph import ask_approval, supervise
from feedback.client.spool import sender
from tests.provenance.samples import decides


@tool
def look_up(customer: str) -> str:
    """Find a customer's orders."""
    raise LookupError(f"No orders for {customer}")


class Support:
    """Each message is `SUBJECT WORDS`. It asks for a refund unless the words end in `?`."""

    def __init__(self, desk, runtime, *, named_by="ask_approval"):
        self.desk, self.runtime, self.named_by, self.paid = desk, runtime, named_by, []
        builder = StateGraph(MessagesState).add_sequence([self.weigh, self.refund])
        self.graph = builder.add_edge(START, "weigh").compile(checkpointer=InMemorySaver())
        from_state = {"subject_id": lambda state: said_in(state)[0]}
        options = from_state if named_by == "supervise" else {}
        self.agent = supervise(self.graph, name="g", xai_runtime=runtime, **options)

    def weigh(self, state):
        _, words = said_in(state)
        with suppress(LookupError):
            look_up.invoke({"customer": words})
        return decides(self.runtime, f"Refund {words}", found=f"Order of {words}")(state)

    def refund(self, state):
        subject, words = said_in(state)
        named = {"subject_id": subject} if self.named_by == "ask_approval" else {}
        if not words.endswith("?") and ask_approval("refund", {"to": words}, **named):
            self.paid.append(words)
        return {"messages": [AIMessage(f"Dear {words}")]}

    def hears(self, subject, words, thread):
        data = base64.b64encode(f"Receipt of {words}".encode()).decode()
        receipt = {"type": "file", "base64": data, "mime_type": "text/plain"}
        message = HumanMessage([{"type": "text", "text": f"{subject} {words}"}, receipt])
        return self.runs({"messages": [message]}, thread, subject)

    def runs(self, given, thread, subject=None):
        config = {"configurable": {"thread_id": thread}}
        config["metadata"] = {"subject_id": subject} if self.named_by == "metadata" else {}
        named = {"subject_id": subject} if self.named_by == "handler" else {}
        self.agent.invoke(given, config | {"callbacks": [FeedbackCallbackHandler(**named)]})
        self.settles()
        return next(iter(self.desk.pending(thread)), None)

    def settles(self):
        assert sender.flush([self.desk.threads], timeout=30)


def said_in(state):
    return next(m for m in reversed(state["messages"]) if m.type == "human").text.split(" ", 1)
