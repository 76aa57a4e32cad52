"""What the hook before a tool leaves for the hook after it, which is another process."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from feedback.client.hook.agents import ToolUse

_FOLDER = "~/.feedback-desk/hook"
#: No hook comes for a tool that was interrupted, or where none is set.
_KEPT_SECONDS = 24 * 3600


class Handover(NamedTuple):
    holder: str
    #: What the model has yet to be told.
    message: str


def leave(handover: Handover, *uses: ToolUse) -> bool:
    """`uses` are the ways in which the agent may describe the call later. False on a failure."""
    try:
        folder = Path(_FOLDER).expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for use in uses:
            (folder / _name_of(use)).write_text(json.dumps(handover))
    except (OSError, RuntimeError):  # The user may have no home.
        return False
    with suppress(OSError):  # Another hook may be clearing up too.
        for path in folder.iterdir():
            if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                path.unlink()
    return True


def take(use: ToolUse) -> Handover | None:
    try:
        path = Path(_FOLDER).expanduser() / _name_of(use)
        handover = Handover(*json.loads(path.read_text()))
        path.unlink()
    except (OSError, RuntimeError, ValueError):
        return None
    return handover


def _name_of(use: ToolUse) -> str:
    """Gemini and Copilot give a tool use no id, so theirs is known by its arguments."""
    identity = [use.agent.name, use.session, use.tool, use.id or [use.cwd, use.args]]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
