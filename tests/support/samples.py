"""Bodies and prompts, in the shapes that agents send."""

import json

from hypothesis import strategies as st

from feedback.client.documents import to_json

ALL_VERDICTS = ("approve", "edit", "reject", "respond")
REFUND = {"order": "A-1", "amount": 80}


def event(**fields):
    return {"source": "human", "category": "rating", "target": {"type": "run", "id": "r1"}} | fields


def approval(args=REFUND, **fields):
    return {"type": "desk_approval", "version": 1, "action": "refund", "args": args, **fields}


def tool_call(args=REFUND):
    return {
        "type": "tool_approval",
        "tool_call_id": "call-1",
        "name": "refund",
        "args": args,
        "description": f"Tool execution requires approval\n\nTool: refund\nArgs: {args}",
    }


def tool_call_schema(allowed=ALL_VERDICTS, args_schema=None):
    """The response schema that goes with `tool_call`."""
    definitions = {name: {"properties": {"type": {"const": name}}} for name in allowed}
    if args_schema is not None:
        definitions["edit"]["properties"]["edited_action"] = {"$ref": "#/$defs/Action"}
        definitions["Action"] = {"properties": {"args": {"$ref": "#/$defs/Args"}}}
        definitions["Args"] = args_schema
    return {"$defs": definitions, "oneOf": [{"$ref": f"#/$defs/{name}"} for name in allowed]}


def tool_calls(allowed=ALL_VERDICTS, **args_by_name):
    calls = args_by_name or {"refund": REFUND, "email": {"to": "kim"}}
    return {
        "action_requests": [{"name": name, "args": args} for name, args in calls.items()],
        "review_configs": [{"action_name": n, "allowed_decisions": list(allowed)} for n in calls],
    }


def tool_calls_js(args=REFUND, allowed=ALL_VERDICTS, **config):
    """As `humanInTheLoopMiddleware` of LangChain.js 1.6.7 pauses."""
    quoted = json.dumps(to_json(args), ensure_ascii=False, indent=2)
    description = f"Tool execution requires approval\n\nTool: refund\nArgs: {quoted}"
    return {
        "actionRequests": [{"name": "refund", "args": args, "description": description}],
        "reviewConfigs": [{"actionName": "refund", "allowedDecisions": list(allowed), **config}],
    }


def inbox_entry(args=REFUND, **flags):
    config = dict.fromkeys(("allow_accept", "allow_edit", "allow_respond", "allow_ignore"), True)
    return {"action_request": {"action": "refund", "args": args}, "config": config | flags}


#: By dialect, what makes its prompt for one call with given arguments.
CALL_SHAPES = {
    "tool_call": tool_call,
    "tool_calls": lambda args: tool_calls(refund=args),
    "tool_calls_js": tool_calls_js,
    "agent_inbox": inbox_entry,
    "approval": approval,
}


def nested(depth, key="a"):
    document = 1
    for _ in range(depth):
        document = {key: document}
    return document


def documents(keys=None):
    scalars = (
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(max_size=12)
    )
    keys = st.text(max_size=6) if keys is None else keys
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=4),
        max_leaves=8,
    )
