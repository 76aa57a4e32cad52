"""What an erasure leaves of each entry on a request: that it happened, and under which policy."""

from feedback.client.dialects.plain import Free
from feedback.log.erasure import ERASED
from feedback.log.registry import Data
from reviews.domain.erased import once_erased


def _kept(data: Data, *names: str) -> Data:
    return {name: data[name] for name in names if name in data}


def filed(data: Data) -> Data:
    nothing = ("response_schema", "options", "answers", "requested_by")
    return {
        **dict.fromkeys((*nothing, "interrupt_id", "graph_version")),
        "title": ERASED,
        "dialect": Free.name,
        "links": [],
        "masked": [],
        "carried": {},
        # A hash with no secret in it would confirm a guess.
        "fingerprint": "",
        "digest": "",
        **_kept(data, "priority", "queue", "policy", "onward", "other_policies"),
    }


def revised(data: Data) -> Data:
    return {"digest": "", "proposal": None, **_kept(data, "policy", "onward", "other_policies")}


def policy_changed(data: Data) -> Data:
    return _kept(data, "queue", "policy")


def voted(_: Data) -> Data:
    return {"digest": "", "actions": [], "comment": None, "note": None}


def warned(_: Data) -> Data:
    return {"warnings": []}


def commented(_: Data) -> Data:
    return {"text": ERASED}


def closed(data: Data) -> Data:
    no_answer: Data = {"actions": [], "has_answer": False, "answer": None, "refills": []}
    return {"state": once_erased(data["state"]), "reason": None, **no_answer}


def finished(data: Data) -> Data:
    """Without its tools' statuses, a call whose result is unknown would read as finished."""
    nameless = {"name": ERASED, "tool_call_id": None, "detail": None}
    tools = [nameless | {"status": tool["status"]} for tool in data["tools"]]
    nothing = dict.fromkeys(("cause", "result", "graph", "thread_id"))
    return {**nothing, "tools": tools, "metadata": {}}
