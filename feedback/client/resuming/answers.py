"""The answer as the paused agent must get it."""

from typing import Any

from feedback.client.dialects import Question, detect
from feedback.client.documents import to_json, value_at
from feedback.client.masks import refill
from feedback.client.retyping import with_types_at
from feedback.client.wire.deliveries import Assignment


def answer_for(delivery: Assignment, asked: Any) -> Any:
    """`asked` is the live interrupt's own value, with the secrets and types that the desk lacks.

    The result need not be JSON: compare it with a prompt only after `to_json`.
    """
    answer = refill(delivery.answer, delivery.refills, asked)
    for item, path in detect(Question(to_json(asked))).args_in(answer):
        typed = with_types_at(asked, item.args_path, value_at(answer, path))
        value_at(answer, path[:-1])[path[-1]] = typed
    return answer
