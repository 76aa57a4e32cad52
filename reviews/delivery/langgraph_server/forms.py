from typing import Any

from django import forms

from feedback.access.settings_forms import SettingsForm
from reviews.delivery.langgraph_server.models import Server
from reviews.delivery.langgraph_server.wire import ServerDraft


class ServerForm(SettingsForm):
    name = forms.CharField(help_text="It cannot be changed later.")
    url = forms.CharField(label="URL", widget=forms.URLInput({"autocomplete": "off"}))
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Stored encrypted, and never shown again. Empty keeps a stored key.",
    )

    def __init__(self, data: Any = None, *, server: Server | None = None) -> None:
        initial = {"name": server.name, "url": server.url} if server else None
        super().__init__(
            data, initial=initial, secrets={"its key": server.sealed_key if server else None}
        )
        self.fields["name"].disabled = server is not None

    def as_draft(self) -> ServerDraft:
        given = {name: self.cleaned_data[name] for name in ("url", "key")}
        return ServerDraft.from_input({name: value for name, value in given.items() if value})
