import re
from collections.abc import Sequence
from typing import Any, cast

from django import forms

from feedback.access.settings_forms import SettingsForm
from feedback.client.errors import Invalid
from reviews.console.forms.durations import DurationField
from reviews.domain.policy import Policy

_FIELD_NAME = re.compile(r"`(\w+)`")


class MessageField(forms.CharField):
    widget = forms.Textarea({"rows": 2, "dir": "auto"})

    def clean(self, value: Any) -> str | None:
        return super().clean(value).replace("\r\n", "\n") or None


def _people(label: str, help_text: str) -> forms.MultipleChoiceField:
    widget = forms.CheckboxSelectMultiple({"class": "people"})
    return forms.MultipleChoiceField(
        label=label, required=False, widget=widget, help_text=help_text
    )


class QueueForm(SettingsForm):
    name = forms.CharField(help_text="What agents and rules call it. It cannot be changed later.")
    reviewers = _people("Reviewers", "With nobody ticked, every reviewer and admin may decide.")
    approvals_required = forms.IntegerField(
        label="Approvals needed",
        min_value=1,
        max_value=100,
        help_text="From different people. One rejection always rejects.",
    )
    exclude_requester = forms.BooleanField(
        label="Bar the requester",
        required=False,
        help_text="Whoever the agent names as having asked cannot decide.",
    )
    allow_bulk = forms.BooleanField(
        label="Allow bulk decisions",
        required=False,
        help_text="Several requests can be approved or rejected together.",
    )
    remind_after = DurationField(
        label="Remind after", required=False, help_text="Such as 15m, 4h or 2d. Empty means never."
    )
    claim_lapses_after = DurationField(
        label="A claim lapses after", help_text="Then someone else can claim the request."
    )
    escalate_after = DurationField(required=False, help_text="Empty means never.")
    escalate_to = _people("Escalate to", "From then on they may decide too.")
    expires_in = DurationField(
        label="Deadline",
        required=False,
        help_text="An agent can only shorten it. Empty means none.",
    )
    expiry_message = MessageField(
        label="Message at the deadline",
        required=False,
        help_text="The agent gets this with the refusal, and may repeat it to a customer.",
    )
    slack_channel = forms.CharField(
        required=False,
        empty_value=None,
        help_text="Its id. Empty means the project's usual channel.",
    )

    def __init__(self, data: Any, *, name: str, policy: Policy, people: Sequence[str]) -> None:
        super().__init__(data, initial={"name": name, **policy.model_dump()})
        for listed in ("reviewers", "escalate_to"):
            choices = dict.fromkeys(getattr(policy, listed), " (cannot decide here)")
            choices |= dict.fromkeys(people, "")
            field = cast(forms.MultipleChoiceField, self.fields[listed])
            field.choices = [(email, email + choices[email]) for email in sorted(choices)]

    def policy(self) -> Policy:
        try:
            return Policy.from_input({n: self.cleaned_data[n] for n in Policy.model_fields})
        except Invalid as error:
            raise Invalid.fields(self._in_own_words(**fault) for fault in error.errors) from None

    def _in_own_words(self, field: str, cause: str) -> tuple[str, str]:
        """A fault between two fields names both as the API does. It goes beside the first."""
        if first := _FIELD_NAME.match(cause):
            field, cause = first[1], cause[first.end() :].strip()
        return field, _FIELD_NAME.sub(lambda name: f"“{self[name[1]].label}”", cause)
