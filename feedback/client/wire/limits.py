"""Limits on input. The desk and its clients read the same variables."""

import os

from feedback.client.errors import Misconfigured


def _setting(name: str, default: int) -> int:
    text = os.environ.get(f"FEEDBACK_{name}") or str(default)
    if not text.isdecimal() or int(text) < 1:
        raise Misconfigured(f"FEEDBACK_{name} must be a whole number above 0, not {text!r}.")
    return int(text)


MAX_ITEM_BYTES = _setting("MAX_ITEM_BYTES", 1024 * 1024)
MAX_BATCH_BYTES = _setting("MAX_BATCH_BYTES", 16 * 1024 * 1024)
MAX_BATCH_ITEMS = _setting("MAX_BATCH_ITEMS", 1000)
MAX_NESTING = _setting("MAX_NESTING", 64)
MAX_IDENTIFIER_LENGTH = _setting("MAX_IDENTIFIER_LENGTH", 255)
MAX_WAIT_SECONDS = _setting("MAX_WAIT_SECONDS", 60)
MAX_PAGE_SIZE = _setting("MAX_PAGE_SIZE", 1000)
