"""Stand-ins for coding agents. Each runs the manual's configuration, as its reference says."""

import json
import re
import subprocess
import uuid
from contextlib import suppress
from dataclasses import dataclass

from tests.docs.manual import page
from tests.support.processes import PYTHON

NAMES = ("claude-code", "codex", "gemini", "cursor", "copilot")
SAMPLES = dict(zip(NAMES, page("how-to/coding-agents.md").code("json"), strict=True))
SHELLS = dict(zip(NAMES, ("Bash", "Bash", "run_shell_command", "Shell", "bash"), strict=True))
_SNAKE = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_CAMEL = ("preToolUse", "postToolUse", "postToolUseFailure")
_EVENTS = {
    "claude-code": _SNAKE,
    "codex": _SNAKE[:2],
    "gemini": ("BeforeTool", "AfterTool", "AfterTool"),
    "cursor": _CAMEL,
    "copilot": _CAMEL,
}
BEFORE, AFTER, AFTER_A_FAILURE = range(3)


@dataclass
class Reaction:
    """What an agent makes of its hook's exit status and output."""

    blocked: bool
    told: str
    new_input: dict | None
    output: dict
    complaint: str


class CodingAgent:
    def __init__(self, name, env, folder):
        self.name, self.cwd, self.session = name, str(folder), f"s-{uuid.uuid4()}"
        self.env = env | {"HOME": str(folder)}
        self.shell, self.use_id = SHELLS[name], None

    def setting(self, moment):
        (entry,) = json.loads(SAMPLES[self.name])["hooks"][_EVENTS[self.name][moment]]
        return entry["hooks"][0] if "hooks" in entry else entry

    def command(self, moment=BEFORE, flags="--wait 0", python=PYTHON):
        setting = self.setting(moment)
        text = setting["bash" if self.name == "copilot" else "command"]
        return re.sub(r"--wait \d+", flags, text.replace("/opt/desk/bin/python", str(python)))

    def input(self, args, tool=None, moment=BEFORE):
        tool = tool or self.shell
        if moment == BEFORE:
            self.use_id = f"use-{uuid.uuid4()}"
        if self.name == "copilot":
            text = args if isinstance(args, str) else json.dumps(args)
            said = {"sessionId": self.session, "timestamp": 1, "toolName": tool, "toolArgs": text}
            return said | {"cwd": self.cwd}
        own = {
            "claude-code": {"permission_mode": "default", "tool_use_id": self.use_id},
            "codex": {"model": "m", "turn_id": "turn-1", "tool_use_id": self.use_id},
            "gemini": {"timestamp": "2026-01-01T00:00:00Z"},
            "cursor": {"cursor_version": "3.0.0", "tool_use_id": self.use_id},
        }[self.name]
        return own | {
            "conversation_id" if self.name == "cursor" else "session_id": self.session,
            "transcript_path": "/tmp/transcript",
            "cwd": self.cwd,
            "hook_event_name": _EVENTS[self.name][moment],
            "tool_name": tool,
            "tool_input": args,
        }

    def before(self, args, tool=None, **options):
        return self.run(self.command(**options), json.dumps(self.input(args, tool)))

    def after(self, args, text, tool=None):
        result = {
            "claude-code": {"tool_response": {"stdout": text}},
            "codex": {"tool_response": text},
            "gemini": {"tool_response": {"llmContent": text, "returnDisplay": text}},
            "cursor": {"tool_output": json.dumps({"exitCode": 0, "stdout": text})},
            "copilot": {"toolResult": {"resultType": "success", "textResultForLlm": text}},
        }[self.name]
        return self.run(self.command(AFTER), json.dumps(self.input(args, tool, AFTER) | result))

    def after_a_failure(self, args, text):
        error = {
            "gemini": {"tool_response": {"llmContent": "", "error": {"message": text}}},
            "cursor": {"error_message": text, "failure_type": "error"},
        }.get(self.name, {"error": text})
        said = self.input(args, moment=AFTER_A_FAILURE) | error
        return self.run(self.command(AFTER_A_FAILURE), json.dumps(said))

    def start(self, command, text=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command, shell=True, env=self.env, cwd=self.cwd, text=True, **pipes
        )
        if text is not None:
            with suppress(BrokenPipeError), process.stdin:  # A hook may exit before it reads.
                process.stdin.write(text)
            process.stdin = None
        return process

    def run(self, command, text):
        return self.reaction_to(self.start(command, text))

    def reaction_to(self, process):
        printed, complaint = process.communicate(timeout=120)
        assert process.returncode in {0, 2}, complaint
        output = json.loads(printed or "{}")
        said = output | output.get("hookSpecificOutput", {})
        verdict, reason, context, new_input = (said.get(key) for key in _READS[self.name])
        if process.returncode == 2:
            # Codex reads only standard error here, and Gemini only the output if there is any.
            assert complaint.strip()
            assert not printed or (verdict == "deny" and reason in complaint)
            return Reaction(True, reason or complaint, None, output, complaint)
        assert verdict in {None, "allow"}
        if self.name == "codex":
            assert (verdict == "allow") == (new_input is not None)
        return Reaction(False, context or "", new_input, output, complaint)


_CLAUDES = ("permissionDecision", "permissionDecisionReason", "additionalContext", "updatedInput")
_READS = {
    "claude-code": _CLAUDES,
    "codex": _CLAUDES,
    "gemini": ("decision", "reason", "additionalContext", "tool_input"),
    "cursor": ("permission", "agent_message", "additional_context", "updated_input"),
    "copilot": (*_CLAUDES[:3], "modifiedArgs"),
}
