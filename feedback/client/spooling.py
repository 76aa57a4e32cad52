"""Keeping on disk what a desk that is away should get later."""

import os
from pathlib import Path

from feedback.client.connection import Address
from feedback.client.documents import digest_of

_DEFAULT_ROOT = "~/.feedback-desk/spool"


def folder_for(address: Address, *purpose: str) -> Path:
    """One for each desk and key, so that nothing is ever sent to another."""
    try:
        root = Path(os.environ.get("FEEDBACK_SPOOL_DIR") or _DEFAULT_ROOT).expanduser()
    except RuntimeError:  # This user has no home, as in many containers. Writes will say so.
        root = Path(os.devnull)
    return root / digest_of([address.url, address.api_key, *purpose])[:32]


def write_whole(path: Path, content: bytes) -> None:
    """No reader sees half of it, and no other user any. Raises `OSError`."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
