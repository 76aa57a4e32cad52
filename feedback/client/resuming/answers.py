"""The answer as the paused agent must get it."""

from typing import Any

from feedback.client.documents import to_json
from feedback.client.masks import refill
from feedback.client.wire.deliveries import Assignment


def answer_for(delivery: Assignment, asked: Any) -> Any:
    """`asked` is the live interrupt's own value, which has the secrets that the desk masked."""
    return refill(delivery.answer, delivery.refills, to_json(asked))
