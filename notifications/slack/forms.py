from typing import Any

from django import forms

from feedback.access.forms import ActionForm


def _secret(label: str, help_text: str) -> forms.CharField:
    # With `off`, a browser would still fill in the admin's own password.
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


class AppForm(ActionForm):
    bot_token = _secret("Bot token", "Under OAuth & Permissions. It starts with xoxb-.")
    signing_secret = _secret("Signing secret", "Under Basic Information.")
    app_token = _secret(
        "App-level token", "Make one under Basic Information, with connections:write."
    )
    channel = forms.CharField(
        required=False, help_text="Its id, as in C0123456789. For queues that name no channel."
    )

    def __init__(self, data: Any, *, socket_mode: bool, channel: str) -> None:
        super().__init__(data, initial={"channel": channel})
        del self.fields["signing_secret" if socket_mode else "app_token"]
