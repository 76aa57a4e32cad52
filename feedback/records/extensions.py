"""The operator's own code in the write path: middleware, and the lifecycle policy."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection

from feedback.client.documents import compact, plain_text, to_json
from feedback.client.errors import IllegalMove, Invalid, Misconfigured, Unavailable
from feedback.client.wire import limits
from feedback.client.wire.events import FeedbackStatus, FeedbackSubmission
from feedback.contracts import LifecyclePolicy, Refusal
from feedback.domain.actors import Actor
from feedback.extensions import loading
from feedback.extensions.redaction import redact, storable_cause
from feedback.records.models import Event

logger = logging.getLogger(__name__)

_MIDDLEWARE = "MIDDLEWARE"
_METHODS = {"capture": ("submission", "actor"), "dispatch": ("feedback", "context")}
#: Middleware may change only these fields of a request. The others say what the agent asked and
#: where it waits, and the answer depends on them.
_CHANGEABLE_IN_A_REQUEST = ("metadata", "correlation_id", "subject_id", "feedback_type")

_POLICY = "LIFECYCLE_POLICY"


def check_middleware() -> None:
    for path in settings.DESK_MIDDLEWARE:
        layer = loading.load(_MIDDLEWARE, path)
        if not (names := [name for name in _METHODS if hasattr(layer, name)]):
            raise Misconfigured(
                f"FEEDBACK_{_MIDDLEWARE}: {path} has no `capture` and no `dispatch`."
            )
        for name in names:
            method, parameters = getattr(layer, name), (*_METHODS[name], "proceed")
            loading.check_call(_MIDDLEWARE, path, method, *parameters, sync=True)


def through_middleware[S, R](
    method: str, context: Any, innermost: Callable[[S], R]
) -> Callable[[S], R]:
    """Wraps a call in each middleware that has this method. The first one listed is outermost."""
    call = innermost
    for path in reversed(settings.DESK_MIDDLEWARE):
        if layer := getattr(loading.load(_MIDDLEWARE, path), method, None):
            call = partial(_call_layer, layer, context, call)
    return call


def _call_layer[S, R](
    layer: Callable[..., R], context: Any, proceed: Callable[[S], R], value: S
) -> R:
    return layer(value, context, proceed)


def enriched(given: FeedbackSubmission, *, actor: Actor, is_request: bool) -> FeedbackSubmission:
    """Pass a submission through the middleware.

    An event that the desk records within another write skips the middleware, because the project's
    lock is already held.
    """
    if not settings.DESK_MIDDLEWARE or connection.in_atomic_block:
        return given
    passed: list[FeedbackSubmission] = []

    def take(submission: FeedbackSubmission) -> None:
        passed.append(_checked_submission(submission))

    try:
        through_middleware("capture", actor, take)(given.model_copy(deep=True))
        if not passed:
            raise _MiddlewareFault("it neither called `proceed` nor raised `Refusal`")
    except Refusal as refusal:
        raise Invalid.field("body", f"is refused: {storable_cause(refusal)}") from None
    except Exception as error:
        # The error's message is not logged, because it may quote the unredacted submission.
        cause = error if isinstance(error, _MiddlewareFault) else type(error).__name__
        logger.error("Middleware failed on a submission: %s", cause)
        raise Unavailable("The desk's middleware failed, so nothing was stored.") from None
    if is_request:
        return given.model_copy(
            update={n: getattr(passed[-1], n) for n in _CHANGEABLE_IN_A_REQUEST}
        )
    return passed[-1].model_copy(update={"idempotency_key": given.idempotency_key})


class _MiddlewareFault(Exception):
    """A fault that the desk found in middleware. Its message holds no secret, and can be logged."""


def _checked_submission(submission: FeedbackSubmission) -> FeedbackSubmission:
    """What middleware passes on must be as valid as what a caller sends."""
    document = to_json(dict(submission))
    if len(compact(document).encode()) > 2 * limits.MAX_ITEM_BYTES:
        raise _MiddlewareFault(
            "it made the submission more than twice the size of the largest item"
        )
    try:
        return FeedbackSubmission.from_input(document)
    except Invalid as error:
        raise _MiddlewareFault(error.detail) from None


def check_lifecycle_policy() -> None:
    if path := settings.LIFECYCLE_POLICY:
        policy = loading.load(_POLICY, path)
        loading.check_call(_POLICY, path, policy, "feedback", "status", "actor", sync=True)


def permit_move(
    event: Event, current: FeedbackStatus, wanted: FeedbackStatus, actor: Actor
) -> None:
    """Raises `IllegalMove` if the operator's policy objects.

    The policy is not asked about a request's event, which only follows the request.
    """
    if not settings.LIFECYCLE_POLICY or event.is_request:
        return
    feedback = event.as_wire().model_copy(update={"status": current}, deep=True)
    try:
        policy: LifecyclePolicy = loading.load(_POLICY, settings.LIFECYCLE_POLICY)
        objection = _checked_objection(policy(feedback, wanted, actor))
    except Exception as error:
        logger.error("The lifecycle policy failed: %s", storable_cause(error))
        raise Unavailable("The lifecycle policy failed, so nothing was changed.") from None
    if objection is not None:
        detail = f"The lifecycle policy keeps feedback that is {current} from becoming {wanted}"
        reason = plain_text(redact(objection), longest=500)
        raise IllegalMove(f"{detail}: {reason}", current=current, wanted=wanted)


def _checked_objection(objection: object) -> str | None:
    """Refuses `False`, which could mean either "no objection" or "not allowed"."""
    if not isinstance(objection, str | None):
        raise TypeError(f"it must return a reason or None, not {type(objection).__name__}")
    return objection
