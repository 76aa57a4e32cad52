"""The operator's redaction policy, applied to all that is captured."""

import logging
from typing import Any

from django.conf import settings

from feedback.client.documents import compact, json_type, plain_text, to_json
from feedback.client.errors import Unavailable
from feedback.contracts import GiveUp, RedactionPolicy, TryLater
from feedback.extensions import loading

logger = logging.getLogger(__name__)

_SETTING = "REDACTION_POLICY"
_LONGEST_CAUSE = 2000


def check_redaction_policy() -> None:
    """Fail at start-up, rather than on every write."""
    policy = loading.load(_SETTING, settings.REDACTION_POLICY)
    loading.check_call(_SETTING, settings.REDACTION_POLICY, policy, "document", sync=True)


def storable_cause(error: BaseException) -> str:
    """An error as text that may be stored. It is shortened after redaction, to halve no secret."""
    said, kind = to_json(str(error)), type(error).__name__
    if not isinstance(error, TryLater | GiveUp) or not said:
        said = f"{kind}: {said}" if said else kind
    try:
        return plain_text(redact(said), longest=_LONGEST_CAUSE)
    except Unavailable:
        return kind


def redact(document: Any) -> Any:
    if document is None or document == {}:
        return document
    try:
        policy: RedactionPolicy = loading.load(_SETTING, settings.REDACTION_POLICY)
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
