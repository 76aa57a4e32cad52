"""Why an answer did not get through to a server's thread, and what to do about it."""

NO_SUCH_THREAD = "The server has no such thread."
BUSY = "Another run is under way on this thread."
BEHIND_OTHERS = "Other answers for this thread went first."
OTHER_CALLS_WAIT = (
    "Other tool calls on this thread still wait for a decision, or for their held answer. The "
    "server runs them all together, so this answer goes with the last of them."
)
ANSWERED_BY_ANOTHER = (
    "Another client answered this question, and its run did not finish. The server may have kept "
    "that answer, and would give ours to the next question. Run the thread without input, then "
    "retry."
)
BARE_ANSWER_REUSED = (
    "Another client answered first, without an interrupt id, just as the desk ran the thread. "
    "LangGraph may have given that answer to the next question too. Check what the thread did."
)
SETTINGS_GONE = (
    "The server does not have the run that paused, as after a thread is copied, so its context "
    "and other settings are unknown. If you deliver anyway, the thread runs with its defaults."
)
_IF_STILL_GATED = (
    "The call would run as the model made it if a deploy has stopped gating its tool. Deliver "
    "anyway if you know that the tool is still gated."
)
CANNOT_WRITE = (
    "The desk cannot write this decision into the conversation, as when the agent runs inside a "
    "tool, or another tool of the same turn is paused midway. " + _IF_STILL_GATED
)
WRITE_REFUSED = "The desk may not write this decision into the conversation. {said} " + (
    _IF_STILL_GATED
)
UNDECIDED_CALL = (
    "Another tool call on this thread has no answer to go with this one, and any run comes to it. "
    + _IF_STILL_GATED
)
NOT_AS_WRITTEN = (
    "The thread does not show the decision as the desk wrote it, so no run was started. Another "
    "client may have changed the thread at the same moment. Check its state before you run it."
)
ASKS_OTHERWISE = (
    "Run again, the node asked a different question, which is filed as a new request. If a deploy "
    "changed it, dismiss this answer and decide on that request. If only something harmless "
    "differs from run to run, such as a time, deliver anyway."
)
DID_NOT_ASK = (
    "Run again, a paused node finished without asking, so it never read its answer. The thread "
    "was stopped after that node, or after the subgraph that holds it. Check what the node did, "
    "and correct the thread's state before you run it on."
)
RAN_REJECTED = "`{name}` ran although it was rejected: the graph no longer asks as it did."
