"""A request's question: a card for each thing to decide."""

from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString

from feedback.client.dialects import Item
from feedback.client.dialects.plain import Plain
from feedback.client.wire.requests import ActionDecision, Verdict
from feedback.records.models import EXECUTION_IDS
from reviews.console.display.text import json_text
from reviews.console.display.values import Row, rows_of, value_html
from reviews.models import Request, Revision
from reviews.models.requests import read_actions

_ALWAYS = "Goes to the agent, which may repeat it to a customer."
_WITH_A_REJECTION = "Sent with a rejection, so that the model does not ask again. It may repeat it."
_BESIDE_THE_ANSWER = "Not part of the answer itself, but the agent's code can read it."
_MESSAGE_HINTS = {
    "approval": _ALWAYS,
    "tool_call": _WITH_A_REJECTION,
    "tool_calls": _WITH_A_REJECTION,
    "tool_calls_js": _WITH_A_REJECTION,
}


@dataclass(frozen=True)
class Card:
    item: Item
    rows: list[Row]
    #: A prompt that is no table.
    body: SafeString | None
    #: What was decided on it or, while a second vote is awaited, proposed.
    verdict: ActionDecision | None


def cards_of(request: Request, revision: Revision) -> list[Card]:
    verdicts = revision.proposed if request.is_pending else read_actions(request.actions)
    return cards_under(request, verdicts)


def cards_under(request: Request, verdicts: list[ActionDecision] | None) -> list[Card]:
    return [
        _card(request, item, verdicts[index] if verdicts else None)
        for index, item in enumerate(request.form.items)
    ]


def _card(request: Request, item: Item, verdict: ActionDecision | None) -> Card:
    masked = set(request.form.masked_in(item))
    if item.name is not None:
        edited = verdict.value if verdict and verdict.decision is Verdict.EDIT else None
        return Card(item, rows_of(item.args, masked, edited), None, verdict)
    if isinstance(request.prompt, dict) and request.prompt:
        return Card(item, rows_of(request.prompt, masked), None, verdict)
    return Card(item, [], value_html(request.prompt, masked), verdict)


def answers_of(request: Request, revision: Revision | None = None) -> str:
    """What Approve and Reject tell the agent, where that is more than a yes and a no."""
    answers = request.form.answers if isinstance(request.form, Plain) else None
    if answers is None or (answers.approve is True and answers.reject is False):
        return ""
    rejecting = f"Rejecting answers {_in_words(answers.reject)}."
    if revision and revision.proposal:
        return rejecting
    return f"Approving answers {_in_words(answers.approve)}. {rejecting}"


def _in_words(answer: Any) -> str:
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return "with nothing" if answer is None else json_text(answer, indent=None)


def message_hint(request: Request) -> str:
    return _MESSAGE_HINTS.get(request.dialect, _BESIDE_THE_ANSWER)


def identifiers_of(request: Request) -> dict[str, Any]:
    event = request.event
    context = {name.removesuffix("_id"): getattr(event, name) for name in EXECUTION_IDS}
    own = {"request": str(request.id), "event": str(event.id), "digest": request.digest}
    known = own | context | {"metadata": event.context_metadata}
    return {name: value for name, value in known.items() if value}


def raw_question(request: Request) -> dict[str, Any]:
    extras = {name: getattr(request, name) for name in ("options", "response_schema", "answers")}
    return {"prompt": request.prompt} | {name: v for name, v in extras.items() if v is not None}
