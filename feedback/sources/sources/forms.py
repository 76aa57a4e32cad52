from collections.abc import Iterator
from contextlib import contextmanager

from django import forms

from feedback.access.settings_forms import SettingsForm
from feedback.client.errors import Invalid
from feedback.sources.sources.wire import DAY, SignalDefaults, SourceDraft, SourceRotation

_OVERLAPS = [(DAY, "For a day"), (7 * DAY, "For a week"), (0, "Not at all: it has leaked")]


def _senders_secret() -> forms.CharField:
    return forms.CharField(
        label="The sender’s own secret",  # noqa: RUF001
        required=False,
        empty_value=None,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Only if it gives you one. Otherwise the desk makes it.",
    )


class DefaultsForm(SettingsForm):
    producer = forms.CharField(required=False, help_text="The agent that made the artifact.")
    task_type = forms.CharField(required=False)
    artifact_type = forms.CharField(required=False)
    artifact_version = forms.CharField(required=False)
    action = forms.CharField(required=False, help_text="Such as approve, edit or reject.")
    channel = forms.CharField(required=False)

    def clean_artifact_version(self) -> int | str:
        text: str = self.cleaned_data["artifact_version"]
        is_number = text.isdecimal() and len(text) < 16 and str(int(text)) == text
        return int(text) if is_number else text

    def as_draft(self) -> SourceDraft:
        given = {name: value for name, value in self.cleaned_data.items() if value != ""}
        return SourceDraft(defaults=SignalDefaults.from_input(given))

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """The API has these fields under `defaults`."""
        with super().showing_refusals():
            try:
                yield
            except Invalid as error:
                faults = ((e["field"].removeprefix("defaults."), e["cause"]) for e in error.errors)
                raise Invalid.fields(faults) from None


class NewSourceForm(SettingsForm):
    name = forms.CharField(help_text="Letters, digits, dots, dashes and underscores.")
    secret = _senders_secret()

    def as_draft(self) -> SourceDraft:
        return SourceDraft.from_input({"secret": self.cleaned_data["secret"]})


class RotationForm(SettingsForm):
    overlap = forms.TypedChoiceField(label="Accept the old one too", choices=_OVERLAPS, coerce=int)
    secret = _senders_secret()

    def as_rotation(self) -> SourceRotation:
        return SourceRotation.from_input(self.cleaned_data)
