from typing import Any

from django import forms

from feedback.access.forms import NamesField
from feedback.access.settings_forms import SettingsForm
from notifications.webhooks.models import Endpoint
from notifications.webhooks.wire import DAY, EndpointDraft, Rotation

_STATES = [(True, "Enabled"), (False, "Disabled: nothing is queued")]
_OVERLAPS = [(DAY, "For a day"), (7 * DAY, "For a week"), (0, "Not at all: it has leaked")]


class _TargetForm(SettingsForm):
    url = forms.CharField(label="URL", widget=forms.URLInput({"autocomplete": "off"}))
    topics = NamesField(
        required=False,
        initial="request.*, delivery.*",
        help_text="Types of entry, comma-separated. * stands for one part, and > for the rest. "
        "With none, it gets only what routes send it.",
    )

    def as_draft(self) -> EndpointDraft:
        given = self.cleaned_data.items()
        return EndpointDraft.from_input({name: value for name, value in given if name != "name"})


class NewEndpointForm(_TargetForm):
    name = forms.CharField(help_text="Letters, digits, dots, dashes and underscores.")
    field_order = ("name",)


class EndpointForm(_TargetForm):
    is_enabled = forms.TypedChoiceField(label="State", choices=_STATES, coerce="True".__eq__)

    @staticmethod
    def initial_for(endpoint: Endpoint) -> dict[str, Any]:
        topics = ", ".join(endpoint.topics)
        return {"url": endpoint.url, "topics": topics, "is_enabled": endpoint.is_enabled}


class RotationForm(SettingsForm):
    overlap = forms.TypedChoiceField(label="The old one signs too", choices=_OVERLAPS, coerce=int)

    def as_rotation(self) -> Rotation:
        return Rotation.from_input(self.cleaned_data)
