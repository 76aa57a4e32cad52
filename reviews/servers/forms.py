from django import forms

from feedback.access.forms import ActionForm
from reviews.servers.wire import ServerDraft


class ServerForm(ActionForm):
    name = forms.CharField(help_text="A name that is taken changes that server.")
    url = forms.CharField(label="URL", widget=forms.URLInput({"autocomplete": "off"}))
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Stored encrypted, and never shown again. Empty keeps a stored key.",
    )

    def as_draft(self) -> ServerDraft:
        given = {name: self.cleaned_data[name] for name in ("url", "key")}
        return ServerDraft.from_input({name: value for name, value in given.items() if value})
