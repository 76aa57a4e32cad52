"""A chat that goes on while its refund waits, because the refund has a thread of its own.

feedback-desk serve --graph refunds=refunds.py:agent
python chat.py "refund A-1042" "thanks" "status A-1042"
"""

import sys

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from refunds import agent as refunds


def answer(state: MessagesState):
    verb, _, order = state["messages"][-1].text.partition(" ")
    refund_thread = {"configurable": {"thread_id": order}}
    if verb == "refund":
        refunds.invoke({"order": order, "amount": 80.0}, refund_thread)
        reply = "I have asked a colleague. Anything else?"
    elif verb == "status":
        reply = refunds.get_state(refund_thread).values.get("outcome", "Still waiting.")
    else:
        reply = "You are welcome."
    return {"messages": [("ai", reply)]}


chat = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(InMemorySaver())

if __name__ == "__main__":
    for message in sys.argv[1:]:
        state = chat.invoke({"messages": message}, {"configurable": {"thread_id": "chat-1"}})
        print(state["messages"][-1].text)
