"""The answer as the paused agent must get it."""

from contextlib import suppress
from typing import Any

from feedback.client.dialects import Question, detect
from feedback.client.documents import to_json, value_at
from feedback.client.masks import refill
from feedback.client.retyping import part_at, with_types_of
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.requests import ReviewRequest


def answer_for(delivery: Assignment | ReviewRequest, asked: Any) -> Any:
    """`asked` is the live interrupt's own value, with the secrets and types that the desk lacks.

    The result need not be JSON: compare it with a prompt only after `to_json`.
    """
    answer = refill(delivery.answer, delivery.refills, asked)
    for item, path in detect(Question(to_json(asked))).args_in(answer):
        with suppress(LookupError):  # A model can show a place that is none of its fields.
            given = part_at(asked, item.args_path)
            value_at(answer, path[:-1])[path[-1]], _ = with_types_of(given, value_at(answer, path))
    return answer
