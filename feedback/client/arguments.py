"""What a tool call is about, going by the shape of its arguments: a command, or some files."""

import re
from collections.abc import Mapping
from typing import Any

from feedback.client.documents import plain_text
from feedback.client.masks import mask_credentials

COMMAND_NAME = re.compile(r"(^|_)(commands?|cmds?|shell|bash|sh)$|^shell_|^bash_", re.IGNORECASE)
_PATH_NAME = re.compile(r"(target_|notebook_)?(file_?)?(path|file)|file_?name", re.IGNORECASE)
_PATCHED_FILE = re.compile(
    r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$|^\+\+\+ (?:b/)?([^\t\n]++).*+\n@@",
    re.MULTILINE,
)
_LONGEST_TITLE = 120


def command_name(tool: str, args: Mapping[str, Any]) -> str | None:
    """The name of the argument that holds a shell command."""
    names = (name for name, text in args.items() if isinstance(text, str) and text.strip())
    return next((n for n in names if COMMAND_NAME.search(n) and n != patch_name(tool, args)), None)


def path_name(args: Mapping[str, Any]) -> str | None:
    """The name of the argument that holds a file's path."""
    names = (name for name, text in args.items() if isinstance(text, str) and text)
    return next(filter(_PATH_NAME.fullmatch, names), None)


def patch_name(tool: str, args: Mapping[str, Any]) -> str | None:
    """The name of the argument that holds a patch.

    Codex calls its patch `command`. The tool's name has to agree, or a shell command could be
    dressed up as a patch.
    """
    names = ("patch", "diff", *(("command", "input") if tool.endswith("apply_patch") else ()))
    texts = ((name, args.get(name)) for name in names)
    return next((n for n, text in texts if isinstance(text, str) and files_patched_by(text)), None)


def files_patched_by(patch: str) -> list[str]:
    return list(
        dict.fromkeys((one or other).strip() for one, other in _PATCHED_FILE.findall(patch))
    )


def on_one_line(command: str) -> str:
    """A line end starts another command, so it must not read as a space."""
    return command.strip().replace("\n", " ↵ ")


def title_of(tool: str, args: Mapping[str, Any]) -> str:
    """The tool's name, with its command or its files if it has any."""
    if not (command_name(tool, args) or patch_name(tool, args) or path_name(args)):
        return tool
    # Masking comes first, because a secret that has been cut short is no longer recognised.
    shown = mask_credentials(dict(args))
    command, patch, path = command_name(tool, shown), patch_name(tool, shown), path_name(shown)
    about = [shown[name] for name in (command, path) if name]
    about += files_patched_by(shown[patch]) if patch else []
    title = f"{tool}: {', '.join(about)}" if about else tool
    return plain_text(" ".join(on_one_line(title).split()), longest=_LONGEST_TITLE)
