"""What a signal's action says: how explicit it is, whether it is good, and what follows."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from feedback.client.dialects.schemas import faults_against
from feedback.client.documents import dotted, json_type
from feedback.client.errors import Invalid
from feedback.client.wire.base import JsonObject, Text, Wire
from feedback.client.wire.signals import (
    Explicitness,
    Inference,
    KnownExplicitness,
    KnownInference,
    KnownPolarity,
    Polarity,
)

APPROVE, EDIT, REJECT, EXPIRED, RESPOND = "approve", "edit", "reject", "expired", "respond"
#: The actions that an approval rate is made of.
RATED_ACTIONS = (APPROVE, EDIT, REJECT, EXPIRED)

_CONTRADICTIONS = {
    (Polarity.NEGATIVE, Inference.WHITELIST),
    (Polarity.POSITIVE, Inference.BLACKLIST),
}
_TEXT_FIELDS = ("text", "artifact_hash", "reason")


def may_infer(polarity: Polarity, inference: Inference) -> bool:
    return (polarity, inference) not in _CONTRADICTIONS


class SignalAction(Wire):
    explicitness: KnownExplicitness = Explicitness.EXPLICIT
    polarity: KnownPolarity
    inference: KnownInference = Field(
        default=Inference.OBSERVE, description="Where no signal rule gives another."
    )
    payload_schema: JsonObject | None = Field(default=None, description="A JSON Schema.")
    description: Text = Field(default="", max_length=1000)

    @field_validator("inference")
    @classmethod
    def _fits_polarity(cls, inference: Inference, info: ValidationInfo) -> Inference:
        polarity = info.data.get("polarity", Polarity.NEUTRAL)
        if not may_infer(polarity, inference):
            raise ValueError(f"cannot be {inference} for a {polarity} action")
        return inference

    @staticmethod
    def of(explicitness: Explicitness, polarity: Polarity, inference: Inference) -> "SignalAction":
        return SignalAction.model_construct(
            explicitness=explicitness, polarity=polarity, inference=inference
        )


BUILT_IN_ACTIONS = {
    APPROVE: SignalAction.of(Explicitness.EXPLICIT, Polarity.POSITIVE, Inference.WHITELIST),
    EDIT: SignalAction.of(Explicitness.EXPLICIT, Polarity.NEGATIVE, Inference.BLACKLIST),
    REJECT: SignalAction.of(Explicitness.EXPLICIT, Polarity.NEGATIVE, Inference.BLACKLIST),
    "regenerate": SignalAction.of(Explicitness.EXPLICIT, Polarity.NEGATIVE, Inference.OBSERVE),
    EXPIRED: SignalAction.of(Explicitness.IMPLICIT, Polarity.NEGATIVE, Inference.OBSERVE),
    "silent_accept": SignalAction.of(Explicitness.IMPLICIT, Polarity.POSITIVE, Inference.OBSERVE),
    # An answer to a choice or a form is a review outcome too, but passes no judgement.
    RESPOND: SignalAction.of(Explicitness.EXPLICIT, Polarity.NEUTRAL, Inference.OBSERVE),
}


def classify(
    action: str, payload: Mapping[str, Any], custom: Mapping[str, SignalAction]
) -> SignalAction:
    """What an action means. Raises `Invalid` if it is unknown, or its payload does not fit."""
    meaning = BUILT_IN_ACTIONS.get(action) or custom.get(action)
    if meaning is None:
        known = [*BUILT_IN_ACTIONS, *sorted(custom)]
        error = Invalid.field("action", f"must be one of {', '.join(known)}")
        error.extensions["known_actions"] = known
        raise error
    if action in BUILT_IN_ACTIONS:
        faults = list(_built_in_faults(action, payload))
    else:
        schema = meaning.payload_schema
        faults = [(dotted(*p), c) for p, c in faults_against(schema, payload)] if schema else []
    if faults:
        raise Invalid.fields((f"payload.{at}" if at else "payload", cause) for at, cause in faults)
    return meaning


def _built_in_faults(action: str, payload: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name in _TEXT_FIELDS:
        if not isinstance(payload.get(name), str | None):
            yield name, "must be text"
    for name in ("original", "corrected") if action == EDIT else ():
        if payload.get(name) is None:
            yield name, "is required with edit"
        elif json_type(payload[name]) not in {"string", "object", "array"}:
            yield name, "must be text, an object or an array"
