"""What Slack sends, as far as the desk reads it. Anything else in it is ignored."""

from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, Json

#: A modal's mode, beside the verdicts: one verdict for each of several calls.
EACH = "each"

type SlackId = Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9]{1,31}$")]


class Target(BaseModel):
    """What a button stands for: a request, as it was shown."""

    request: UUID
    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class FormTarget(Target):
    mode: str


class Person(BaseModel):
    id: SlackId


class Container(BaseModel):
    """Where a button was."""

    type: str = ""
    channel_id: SlackId | None = None
    message_ts: Annotated[str, Field(pattern=r"^\d{1,20}\.\d{1,20}$")] | None = None
    is_ephemeral: bool = False


class Action(BaseModel):
    action_id: str
    value: Json[Target] | None = None


class Click(BaseModel):
    type: Literal["block_actions"]
    user: Person
    trigger_id: str = ""
    container: Container = Container()
    actions: tuple[Action]

    @property
    def action(self) -> Action:
        return self.actions[0]


class Option(BaseModel):
    value: str


class Input(BaseModel):
    value: str | None = None
    selected_option: Option | None = None
    selected_date: str | None = None

    @property
    def text(self) -> str:
        chosen = self.selected_option and self.selected_option.value
        return chosen or self.selected_date or self.value or ""


class State(BaseModel):
    values: dict[str, dict[str, Input]] = {}


class View(BaseModel):
    callback_id: str
    private_metadata: Json[FormTarget]
    state: State = State()


class Submission(BaseModel):
    type: Literal["view_submission"]
    user: Person
    view: View

    @property
    def typed(self) -> dict[str, str]:
        """By block. A box that was left empty is null."""
        return {
            name: each.text
            for name, inputs in self.view.state.values.items()
            for each in inputs.values()
        }


class Command(BaseModel):
    command: str
    text: str = ""
    user_id: SlackId
    user_name: str = ""
    team_domain: str = ""


def read(body: dict[str, Any]) -> Click | Submission | Command | None:
    """None for what the desk did not subscribe to. Raises `ValidationError`."""
    match body.get("type"):
        case "block_actions":
            return Click.model_validate(body)
        case "view_submission":
            return Submission.model_validate(body)
    return Command.model_validate(body) if "command" in body else None
