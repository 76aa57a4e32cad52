"""The operator's redaction policy, applied to all that is captured."""

import logging
from functools import cache
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from feedback.client.documents import compact, json_type
from feedback.client.errors import Misconfigured, Unavailable
from feedback.contracts import RedactionPolicy

logger = logging.getLogger(__name__)

_load = cache(import_string)


def check_redaction_policy() -> None:
    """Fail at start-up, rather than on every write."""
    try:
        _load(settings.REDACTION_POLICY)
    except ImportError as error:
        raise Misconfigured(f"FEEDBACK_REDACTION_POLICY cannot be imported: {error}") from None


def redact(document: Any) -> Any:
    if document is None or document == {}:
        return document
    try:
        policy: RedactionPolicy = _load(settings.REDACTION_POLICY)
        return _checked(policy(document), like=document)
    except Exception as error:
        # Neither the message nor a traceback is logged: they may quote what was to be hidden.
        logger.error("The redaction policy raised %s", type(error).__name__)
        raise Unavailable("The redaction policy failed, so nothing was stored.") from None


def _checked(redacted: Any, *, like: Any) -> Any:
    """A policy that forgets to return, or returns what is no JSON, has failed too."""
    if json_type(redacted) != json_type(like) and json_type(like) in {"object", "array", "string"}:
        raise TypeError
    compact(redacted).encode()
    return redacted
