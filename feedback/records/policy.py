"""The operator's lifecycle policy, which can forbid a move that the table allows."""

import logging

from django.conf import settings

from feedback.client.documents import plain_text
from feedback.client.errors import IllegalMove, Unavailable
from feedback.client.wire.events import FeedbackStatus
from feedback.contracts import LifecyclePolicy
from feedback.domain.actors import Actor
from feedback.extensions import loading
from feedback.extensions.redaction import redact, storable_cause
from feedback.records.models import Event

logger = logging.getLogger(__name__)

_SETTING = "LIFECYCLE_POLICY"


def check_policy() -> None:
    if path := settings.LIFECYCLE_POLICY:
        policy = loading.load(_SETTING, path)
        loading.check_call(_SETTING, path, policy, "feedback", "status", "actor", sync=True)


def permit(event: Event, current: FeedbackStatus, wanted: FeedbackStatus, actor: Actor) -> None:
    """Raises `IllegalMove` if the policy objects. A request's event only follows its decision."""
    if not settings.LIFECYCLE_POLICY or event.is_request:
        return
    feedback = event.as_wire().model_copy(update={"status": current}, deep=True)
    try:
        policy: LifecyclePolicy = loading.load(_SETTING, settings.LIFECYCLE_POLICY)
        objection = _checked(policy(feedback, wanted, actor))
    except Exception as error:
        logger.error("The lifecycle policy failed: %s", storable_cause(error))
        raise Unavailable("The lifecycle policy failed, so nothing was changed.") from None
    if objection is not None:
        detail = f"The lifecycle policy keeps feedback that is {current} from becoming {wanted}"
        reason = plain_text(redact(objection), longest=500)
        raise IllegalMove(f"{detail}: {reason}", current=current, wanted=wanted)


def _checked(objection: object) -> str | None:
    """`False` may have been meant as "no objection" or as "not allowed"."""
    if not isinstance(objection, str | None):
        raise TypeError(f"it must return a reason or None, not {type(objection).__name__}")
    return objection
