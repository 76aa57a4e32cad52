"""The coding agents: how each describes a tool call, and how it must be answered."""

import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Document = dict[str, Any]


class BadInput(Exception):
    """The options or the agent's input cannot be used. The text says why."""


class Answer(NamedTuple):
    #: `allow`, `deny`, `pass` for no opinion, or `after` once the tool has run.
    verdict: str
    #: For the model.
    message: str = ""
    #: What the tool must run with, in place of its input.
    args: Document | None = None


def _filled(**fields: Any) -> Document:
    return {name: value for name, value in fields.items() if value not in (None, "")}


def _permission(answer: Answer) -> Document:
    if answer.verdict == "deny":
        return {"permissionDecision": "deny", "permissionDecisionReason": answer.message}
    return _filled(permissionDecision="allow", additionalContext=answer.message)


def _for_claude(answer: Answer) -> Document:
    if answer.verdict not in {"allow", "deny"}:
        return {}
    said = _permission(answer) | _filled(updatedInput=answer.args)
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}


def _for_codex(answer: Answer) -> Document:
    output = _for_claude(answer)
    if answer.verdict == "allow" and answer.args is None:
        # Codex reports an `allow` that changes no input as a failure of the hook.
        del output["hookSpecificOutput"]["permissionDecision"]
    return output


def _for_gemini(answer: Answer) -> Document:
    if answer.verdict == "deny":
        return {"decision": "deny", "reason": answer.message}
    if answer.verdict == "allow":
        changed = answer.args and {"hookEventName": "BeforeTool", "tool_input": answer.args}
        return _filled(decision="allow", hookSpecificOutput=changed)
    context = answer.message and {"hookEventName": "AfterTool", "additionalContext": answer.message}
    return _filled(hookSpecificOutput=context)


def _for_cursor(answer: Answer) -> Document:
    if answer.verdict == "deny":
        return {
            "permission": "deny",
            "user_message": answer.message,
            "agent_message": answer.message,
        }
    if answer.verdict == "after":
        return _filled(additional_context=answer.message)
    # Cursor has no way to say "no opinion". Its word for going on is `allow`.
    return _filled(permission="allow", updated_input=answer.args)


def _for_copilot(answer: Answer) -> Document:
    if answer.verdict not in {"allow", "deny"}:
        return {}
    return _permission(answer) | _filled(modifiedArgs=answer.args)


class Agent(NamedTuple):
    name: str
    #: A key that its input has, and the input of the agents above it in the table does not.
    mark: str
    #: The event before a tool, and then those after it. Copilot's input names no event.
    events: tuple[str | None, ...]
    output: Callable[[Answer], Document]
    #: The keys of the session, the tool's name, its input and its result.
    keys: tuple[str, str, str, str] = ("session_id", "tool_name", "tool_input", "tool_response")
    #: By tool, the fields that a model words anew on each try. They are not part of the call.
    volatile: Mapping[str, tuple[str, ...]] = {}
    #: What takes the place of a volatile field that could steer its tool.
    neutral: Mapping[str, str] = {}
    #: Whether a note about an allowed call can reach the model only after the tool has run.
    tells_afterwards: bool = False


def _described(*tools: str) -> dict[str, tuple[str, ...]]:
    return dict.fromkeys(tools, ("description",))


AGENTS = (
    Agent(
        "cursor",
        "cursor_version",
        ("preToolUse", "postToolUse", "postToolUseFailure"),
        _for_cursor,
        keys=("conversation_id", "tool_name", "tool_input", "tool_output"),
        tells_afterwards=True,
    ),
    Agent(
        "copilot",
        "toolName",
        (None,),
        _for_copilot,
        keys=("sessionId", "toolName", "toolArgs", "toolResult"),
        volatile=_described("bash", "powershell"),
    ),
    Agent(
        "gemini",
        "timestamp",
        ("BeforeTool", "AfterTool"),
        _for_gemini,
        volatile={
            "*": ("wait_for_previous",),
            "replace": ("instruction",),
            **_described("run_shell_command"),
        },
        # If `old_string` is not found, Gemini has a model redo the edit from its instruction.
        neutral={"instruction": "Replace old_string with new_string."},
        tells_afterwards=True,
    ),
    Agent("codex", "turn_id", ("PreToolUse", "PostToolUse"), _for_codex),
    Agent(
        "claude-code",
        "tool_use_id",
        ("PreToolUse", "PostToolUse", "PostToolUseFailure"),
        _for_claude,
        volatile=_described("Bash", "PowerShell", "Agent"),
    ),
)


def agent_behind(said: Document, name: str | None) -> Agent:
    """Other programs copy an agent's input but not its answers, so a likeness is not enough."""
    for agent in AGENTS:
        if agent.name == name or (name is None and agent.mark in said):
            if said.get("hook_event_name") in agent.events:
                return agent
            break
    raise BadInput(
        f"The input, for the event {said.get('hook_event_name')!r}, is not what "
        f"{name or 'a known agent'} sends before or after a tool. Set the hook only for those "
        "events and in the agent's own format, and check --agent."
    )


def is_after_a_tool(said: Document, agent: Agent) -> bool:
    if event := said.get("hook_event_name"):
        return bool(event != agent.events[0])
    return agent.keys[3] in said or "error" in said


class ToolUse(NamedTuple):
    """One use of a tool, in the same terms for every agent."""

    agent: Agent
    session: str
    cwd: str
    tool: str
    #: The tool's input, less what is volatile. Input that is not an object is under `input`.
    args: Document
    volatile: Document
    takes_objects: bool
    id: str | None


def tool_use_in(said: Document, agent: Agent) -> ToolUse:
    session, tool, given, _ = agent.keys
    roots = said.get("workspace_roots")
    cwd = said.get("cwd") or (roots[0] if isinstance(roots, list) and roots else None)
    for name, value in {session: said.get(session), tool: said.get(tool), "cwd": cwd}.items():
        if not isinstance(value, str) or not value:
            raise BadInput(f"The input has no `{name}`.")
    if said.get(given) is None:
        raise BadInput(f"The input has no `{given}`.")
    # Copilot sends the arguments as JSON within the JSON.
    value = document_in(said[given]) if isinstance(said[given], str) else None
    value = said[given] if value is None else value
    args = value if isinstance(value, dict) else {"input": value}
    names = (*agent.volatile.get(said[tool], ()), *agent.volatile.get("*", ()))
    volatile = {name: args[name] for name in names if isinstance(args.get(name), str | bool)}
    return ToolUse(
        agent,
        said[session],
        str(cwd),
        said[tool],
        {name: each for name, each in args.items() if name not in volatile},
        volatile,
        takes_objects=isinstance(value, dict),
        id=str(said.get("tool_use_id") or "") or None,
    )


def ending_in(said: Document, agent: Agent) -> tuple[str, Any, str | None]:
    """The status of a tool that is over, its result, and its error."""
    result = said.get(agent.keys[3])
    if agent.name == "cursor" and isinstance(result, str):
        result = document_in(result) or result
    inner = result if isinstance(result, dict) else {}
    error = said.get("error") or said.get("error_message")
    if agent.name == "gemini":
        error, result = inner.get("error"), inner.get("llmContent")
    elif agent.name == "copilot":
        result = inner.get("textResultForLlm")
    if isinstance(error, dict):
        error = error.get("message") or json.dumps(error)
    if said.get("failure_type") == "permission_denied":
        return "not_run", None, error
    has_failed = (
        error or inner.get("isError") or said.get("hook_event_name", "").endswith("Failure")
    )
    return "error" if has_failed else "success", result, error


def document_in(text: str | bytes) -> Document | None:
    """The JSON object that the text holds, if it holds one."""
    try:
        document = json.loads(text)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None
