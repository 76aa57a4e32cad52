"""A source's message: verifying it, recording its signal once, and noting a refusal for admins."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import OperationalError
from django.utils import timezone

from feedback.access.rate_limit import RateLimit
from feedback.client.documents import plain_text, why_not_json
from feedback.client.errors import (
    AlreadyErased,
    Conflict,
    DeskError,
    Invalid,
    Malformed,
    NotFound,
    Unavailable,
)
from feedback.client.wire import limits
from feedback.client.wire.signals import SignalSubmission
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor
from feedback.extensions.redaction import redact
from feedback.learning.actions.capture import capture_signal
from feedback.learning.models import Signal
from feedback.sources import receipts
from feedback.sources.models import Source
from feedback.sources.queries import was_recorded_by
from feedback.sources.signing import verify
from feedback.sources.wire import Envelope, SignalDefaults

#: Anyone who knows the address can send unsigned messages, so not every refusal costs a write.
_BETWEEN_UNSIGNED_NOTES = timedelta(seconds=1)
_LONGEST_REFUSAL = 1000

_rate_limit = RateLimit(settings.REDIS_URL)


def receive_message(
    source_id: UUID, headers: Mapping[str, str], body: bytes
) -> tuple[Signal, bool]:
    """Returns the signal, and whether it is new."""
    source = Source.objects.stored().filter(pk=source_id).first()
    if source is None:
        raise NotFound("There is no such source.")
    with _noting_refusal(source, at_most_every=_BETWEEN_UNSIGNED_NOTES):
        webhook_id = verify(source, headers, body)
        _rate_limit.count(source.id)
    with _noting_refusal(source):
        return _record(source, f"source:{source.id}:{webhook_id}", body, actor=source.as_actor())


def _record(source: Source, key: str, body: bytes, *, actor: Actor) -> tuple[Signal, bool]:
    first = next(iter(receipts.signals_under(actor.project_id, [key])), None)
    if first is not None and first.is_erased:
        return first, False
    submission = _read_signal(body, _defaults_of(first) if first else source.defaults, key)
    if submission.correction_of and not was_recorded_by(actor, submission.correction_of):
        raise Invalid.field("correction_of", "is not a signal that this source sent")
    try:
        return capture_signal(submission, actor=actor)
    except receipts.ErasedMeanwhile:
        return receipts.signals_under(actor.project_id, [key])[0], False
    except AlreadyErased:
        raise
    except Conflict:
        raise Conflict("webhook-id: it was already used with another body.") from None


def _defaults_of(first: Signal) -> dict[str, object]:
    """A retry gets the first try's defaults, so it is a repeat even if they have changed."""
    return {name: getattr(first, name) for name in SignalDefaults.model_fields}


def _read_signal(
    body: bytes, defaults: Mapping[str, Any], idempotency_key: str
) -> SignalSubmission:
    fields = _unwrapped(_parsed(body))
    if "idempotency_key" in fields:
        raise Invalid.field("idempotency_key", "is not taken here: `webhook-id` does its job")
    missing = {name: value for name, value in defaults.items() if fields.get(name) is None}
    return SignalSubmission.from_input(fields | missing | {"idempotency_key": idempotency_key})


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        document = json.loads(body)
    except RecursionError:
        raise Invalid.field("body", f"is nested deeper than {limits.MAX_NESTING} levels") from None
    except ValueError as error:
        raise Malformed(f"body: {why_not_json(error)}") from None
    if not isinstance(document, dict):
        raise Invalid.field("body", "must be an object")
    return document


def _unwrapped(document: dict[str, Any]) -> dict[str, Any]:
    if "data" not in document:
        return document
    envelope = Envelope.from_input(document)
    if envelope.data.get("occurred_at") is None:
        return envelope.data | {"occurred_at": envelope.timestamp}
    return envelope.data


@contextmanager
def _noting_refusal(source: Source, *, at_most_every: timedelta | None = None) -> Iterator[None]:
    try:
        yield
    except DeskError as error:
        now, last = timezone.now(), source.refused_at
        if at_most_every is None or last is None or now - last >= at_most_every:
            with suppress(Unavailable, OperationalError):  # The sender still hears the cause.
                refusal = plain_text(redact(_without_values(error)), longest=_LONGEST_REFUSAL)
                with atomic_write():
                    Source.objects.filter(pk=source.pk).update(refused_at=now, refusal=refusal)
        raise


def _without_values(error: DeskError) -> str:
    """A schema's complaint may quote the payload, which no erasure would find here."""
    if not isinstance(error, Invalid):
        return error.detail
    faults = ((fault["field"], fault["cause"]) for fault in error.errors)
    return "; ".join(
        f"{field}: {'does not fit the action' if field.startswith('payload') else cause}"
        for field, cause in faults
    )
