from typing import Any

from django import forms

from feedback.access.settings_forms import SettingsForm
from notifications.slack.actions import stored_secrets
from notifications.slack.models import OwnApp


def _secret(label: str, help_text: str) -> forms.CharField:
    # With `off`, a browser would still fill in the admin's own password.
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


class AppForm(SettingsForm):
    bot_token = _secret("Bot token", "Under OAuth & Permissions. It starts with xoxb-.")
    signing_secret = _secret("Signing secret", "Under Basic Information.")
    app_token = _secret(
        "App-level token", "Make one under Basic Information, with connections:write."
    )
    channel = forms.CharField(
        required=False, help_text="Its id, as in C0123456789. For queues that name no channel."
    )

    def __init__(self, data: Any, *, socket_mode: bool, app: OwnApp | None) -> None:
        initial = {"channel": app.channel if app else ""}
        stored = {f"the {n.replace('_', ' ')}": each for n, each in stored_secrets(app).items()}
        super().__init__(data, initial=initial, secrets=stored)
        del self.fields["signing_secret" if socket_mode else "app_token"]


class LinkForm(SettingsForm):
    slack_id = forms.CharField(label="Slack member id", required=False, empty_value=None)
