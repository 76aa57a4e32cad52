"""The dialect of `ask_approval`. Users' checkpoints store its prompts and its answers."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

from pydantic import TypeAdapter, ValidationError

from feedback.client.dialects.base import Dialect, Item, Question, description_in, is_call
from feedback.client.documents import Path
from feedback.client.errors import Invalid
from feedback.client.wire.attachments import AttachmentDraft
from feedback.client.wire.requests import ActionDecision, RequestDraft, Verdict

PROMPT_TYPE = "desk_approval"
ANSWER_TYPE = "desk_answer"
FORMAT_VERSION = 1

#: Arguments of these types travel as text. The prompt names them, so the desk can check an edit.
RICH_TYPES: dict[str, type] = {
    "decimal": Decimal,
    "date-time": datetime,
    "date": date,
    "uuid": UUID,
}
#: Options of `ask_approval` that are fields of the request.
REQUEST_FIELDS = ("title", "queue", "priority", "expires_in", "requested_by", "subject_id")

_Draft = TypeVar("_Draft", bound=RequestDraft)


class DeskApproval(Dialect):
    name = "approval"

    @classmethod
    def matches(cls, question: Question) -> bool:
        return is_call(question.prompt, "action") and question.prompt.get("type") == PROMPT_TYPE

    def _read_items(self) -> list[Item]:
        prompt = self.question.prompt
        return [
            Item(
                allowed=(Verdict.APPROVE, Verdict.EDIT, Verdict.REJECT),
                name=prompt["action"],
                args=prompt["args"],
                args_path=("args",),
                args_schema=_schema_for(prompt["args"], prompt.get("types")),
                description=description_in(prompt),
            )
        ]

    def _check(self, item: Item, action: ActionDecision) -> ActionDecision:
        checked = super()._check(item, action)
        types = self.question.prompt.get("types")
        if checked.decision is Verdict.EDIT and isinstance(types, dict):
            for name, value in checked.value.items():
                if value != item.args.get(name):
                    _check_type(name, value, types.get(name))
        return checked

    def _build(self, actions: Sequence[ActionDecision]) -> Any:
        (action,) = actions
        value = {
            "type": ANSWER_TYPE,
            "version": FORMAT_VERSION,
            "fingerprint": self.question.fingerprint,
            "request_id": self.question.request_id,
            "approved": action.decision is not Verdict.REJECT,
            "comment": action.comment,
        }
        if action.decision is Verdict.EDIT:
            value["args"] = action.value
        return value

    def _approves(self, answer: Any, index: int) -> bool:
        return answer["approved"] is True

    def _args_path_in_answer(self, index: int) -> Path:
        return ("args",)


def without_files(prompt: Any) -> tuple[Any, list[AttachmentDraft]]:
    """Split the files that `ask_approval` put in its prompt from the rest of the prompt.

    The files are read as the API reads them, so a prompt can never name a file on the reader's
    disk.
    """
    if not DeskApproval.matches(Question(prompt)) or "attachments" not in prompt:
        return prompt, []
    rest = {name: value for name, value in prompt.items() if name != "attachments"}
    holder = {"title": "-", "prompt": None, "attachments": prompt["attachments"]}
    return rest, RequestDraft.from_input(holder).attachments


def with_files_attached(draft: _Draft) -> _Draft:
    """Move the prompt's files to the attachments, for a caller who files an interrupt as it is."""
    prompt, files = without_files(draft.prompt)
    return draft.model_copy(update={"prompt": prompt, "attachments": files + draft.attachments})


def rich_type_of(value: Any) -> str | None:
    return next((name for name, kind in RICH_TYPES.items() if isinstance(value, kind)), None)


def _schema_for(args: dict[str, Any], types: Any) -> dict[str, Any] | None:
    """A schema that tells a form which of the text arguments are dates."""
    dates = {
        name: {"type": "string", "format": kind}
        for name, kind in (types.items() if isinstance(types, dict) else ())
        if name in args and kind in ("date", "date-time")
    }
    return {"properties": dates, "required": list(dates)} if dates else None


def _check_type(name: str, value: Any, rich_type: Any) -> None:
    if not isinstance(rich_type, str) or rich_type not in RICH_TYPES:
        return
    try:
        TypeAdapter(RICH_TYPES[rich_type]).validate_python(value)
    except ValidationError:
        raise Invalid.field(f"value.{name}", f"must stay a {rich_type}") from None
