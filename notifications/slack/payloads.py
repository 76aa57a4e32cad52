"""What Slack sends, as far as the desk reads it. Anything else in it is ignored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, Json

from notifications.chat.buttons import ButtonTarget, FormTarget

type SlackId = Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9]{1,31}$")]


class SlackUser(BaseModel):
    id: SlackId


class SlackContainer(BaseModel):
    """Where a button was."""

    type: str = ""
    channel_id: SlackId | None = None
    message_ts: Annotated[str, Field(pattern=r"^\d{1,20}\.\d{1,20}$")] | None = None
    is_ephemeral: bool = False


class SlackAction(BaseModel):
    action_id: str
    value: Json[ButtonTarget] | None = None


class SlackClick(BaseModel):
    type: Literal["block_actions"]
    user: SlackUser
    trigger_id: str = ""
    container: SlackContainer = SlackContainer()
    actions: tuple[SlackAction]

    @property
    def action(self) -> SlackAction:
        return self.actions[0]


class SlackOption(BaseModel):
    value: str


class SlackInput(BaseModel):
    value: str | None = None
    selected_option: SlackOption | None = None
    selected_date: str | None = None

    @property
    def text(self) -> str:
        chosen = self.selected_option and self.selected_option.value
        return chosen or self.selected_date or self.value or ""


class SlackState(BaseModel):
    values: dict[str, dict[str, SlackInput]] = {}


class SlackView(BaseModel):
    callback_id: str
    private_metadata: Json[FormTarget]
    state: SlackState = SlackState()


class SlackSubmission(BaseModel):
    type: Literal["view_submission"]
    user: SlackUser
    view: SlackView

    @property
    def typed(self) -> dict[str, str]:
        """The text of each input, by its block's id."""
        return {
            name: each.text
            for name, inputs in self.view.state.values.items()
            for each in inputs.values()
        }


class SlackCommand(BaseModel):
    command: str
    text: str = ""
    user_id: SlackId
    user_name: str = ""
    team_domain: str = ""

    @property
    def account_name(self) -> str:
        return f"{self.user_name} in {self.team_domain}" if self.team_domain else self.user_name


def read(body: dict[str, Any]) -> SlackClick | SlackSubmission | SlackCommand | None:
    """Returns None for a payload that the desk did not subscribe to. Raises `ValidationError`."""
    match body.get("type"):
        case "block_actions":
            return SlackClick.model_validate(body)
        case "view_submission":
            return SlackSubmission.model_validate(body)
    return SlackCommand.model_validate(body) if "command" in body else None
