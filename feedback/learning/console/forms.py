"""The forms for signal rules, custom actions, artifact types and phrase lists."""

import json
from collections.abc import Sequence
from typing import Any, ClassVar

from django import forms

from feedback.access.settings_forms import SettingsForm
from feedback.client.documents import why_not_json
from feedback.client.errors import Invalid
from feedback.client.wire.signals import Explicitness, Inference, Polarity
from feedback.domain.actors import Actor
from feedback.domain.signals import (
    BUILT_IN_ACTIONS,
    HIGHEST_THRESHOLD,
    Predicate,
    SignalAction,
    SignalRule,
)
from feedback.learning.actions import definitions
from feedback.learning.models import Definition
from feedback.learning.policy import ArtifactType, Vocabulary

SCOPES = {"task": "Producer and task type", "producer": "Producer", "partition": "Partition"}
_UNITS = {86400: "days", 3600: "hours", 60: "minutes", 1: "seconds"}


def _choices(*values: str) -> list[tuple[str, str]]:
    return [(str(value), value.capitalize()) for value in values]


def _any(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, empty_value=None)


def _description() -> forms.CharField:
    return forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))


class DefinitionForm(SettingsForm):
    template: ClassVar[str]

    name = forms.CharField(help_text="It cannot be changed later.")

    def __init__(self, data: Any, *, stored: Definition | None, actor: Actor) -> None:
        initial = {"name": stored.name, **self.showing(stored.body)} if stored else None
        super().__init__(data, initial=initial)
        self.actor = actor
        if stored:
            del self.fields["name"]

    def showing(self, body: dict[str, Any]) -> dict[str, Any]:
        return body

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "name"}

    def save(self, name: str) -> None:
        raise NotImplementedError


class SignalRuleForm(DefinitionForm):
    template = "learning/settings/rule.html"

    action = forms.CharField(required=False, strip=False, empty_value=None, widget=forms.Select)
    artifact_type = _any("Artifact type")
    producer = _any("Producer")
    task_type = _any("Task type")
    task_type_prefix = _any("Task type starts with")
    threshold = forms.IntegerField(
        label="Signals", initial=3, min_value=1, max_value=HIGHEST_THRESHOLD
    )
    scope = forms.ChoiceField(label="With the same", choices=list(SCOPES.items()))
    window = forms.FloatField(label="Within", initial=1)
    unit = forms.TypedChoiceField(choices=list(_UNITS.items()), coerce=int)
    result_if_met = forms.ChoiceField(
        label="At the threshold", choices=_choices("blacklist", "whitelist")
    )
    result_if_unmet = forms.TypedChoiceField(
        label="Below it",
        required=False,
        empty_value=None,
        choices=[("", "As the action says"), *_choices(*Inference)],
    )
    priority = forms.IntegerField(
        initial=0, help_text="Of the rules that are met, the highest wins."
    )
    active = forms.BooleanField(
        required=False, initial=True, help_text="A rule that is not active counts nothing."
    )

    def __init__(self, data: Any, *, stored: Definition | None, actor: Actor) -> None:
        super().__init__(data, stored=stored, actor=actor)
        custom = sorted(Vocabulary.of(actor.project_id).actions)
        # The rule's action may have been removed since, and must not turn into "Any".
        names = dict.fromkeys(
            filter(None, [*BUILT_IN_ACTIONS, *custom, self.initial.get("action")])
        )
        self.fields["action"].widget.choices = [("", "Any"), *((name, name) for name in names)]

    def showing(self, body: dict[str, Any]) -> dict[str, Any]:
        seconds = body["window_seconds"]
        unit = next((size for size in _UNITS if seconds % size == 0), 1)
        window = seconds if seconds % 1 else int(seconds // unit)
        return {**body, **body["applies_when"], "window": window, "unit": unit}

    def save(self, name: str) -> None:
        given = self.given
        given["applies_when"] = {field: given.pop(field) for field in Predicate.model_fields}
        given["window_seconds"] = given.pop("window") * given.pop("unit")
        try:
            definitions.save_rule(name, SignalRule.from_input(given), actor=self.actor)
        except Invalid as error:
            raise Invalid.fields(
                (
                    fault["field"].removeprefix("applies_when.").removesuffix("_seconds"),
                    fault["cause"],
                )
                for fault in error.errors
            ) from None


class SchemaField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return json.dumps(value, indent=2) if isinstance(value, dict) else value

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return json.loads(text) if text else None
        except RecursionError:
            raise forms.ValidationError("This is nested too deeply.") from None
        except ValueError as error:
            raise forms.ValidationError(f"This is not JSON. {why_not_json(error)}.") from None


class SignalActionForm(DefinitionForm):
    template = "learning/settings/action.html"

    description = _description()
    polarity = forms.ChoiceField(choices=_choices(*Polarity))
    explicitness = forms.ChoiceField(
        choices=_choices(*Explicitness), help_text="Implicit means that nobody said so outright."
    )
    inference = forms.ChoiceField(
        choices=_choices(*Inference),
        initial=Inference.OBSERVE.value,
        help_text="Where no signal rule gives another. What is whitelisted becomes an example.",
    )
    payload_schema = SchemaField(
        label="JSON Schema",
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "code", "spellcheck": "false"}),
        help_text='Such as {"required": ["stars"]}. Empty means any payload.',
    )

    def save(self, name: str) -> None:
        definitions.save_action(name, SignalAction.from_input(self.given), actor=self.actor)


class ArtifactTypeForm(DefinitionForm):
    template = "learning/settings/artifact_type.html"

    description = _description()

    def save(self, name: str) -> None:
        definitions.save_artifact_type(name, ArtifactType.from_input(self.given), actor=self.actor)


FORMS: dict[str, type[DefinitionForm]] = {
    Definition.Kind.RULE: SignalRuleForm,
    Definition.Kind.ACTION: SignalActionForm,
    Definition.Kind.ARTIFACT_TYPE: ArtifactTypeForm,
}


class PhrasesForm(SettingsForm):
    phrases = forms.CharField(
        label="Phrases, one on each line",
        required=False,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
    )

    def __init__(self, data: Any, *, stored: Sequence[str]) -> None:
        lines = (" ".join(phrase.splitlines()) for phrase in stored)
        super().__init__(data, initial={"phrases": "\n".join(lines)})

    def clean_phrases(self) -> list[str]:
        lines = (line.strip() for line in self.cleaned_data["phrases"].splitlines())
        return list(dict.fromkeys(filter(None, lines)))

    def blame(self, error: Invalid) -> None:
        """Shows each fault with its phrase. The error names the phrase only by its index."""
        phrases = self.cleaned_data.get("phrases", [])
        for fault in error.errors:
            place, cause = fault["field"].rpartition(".")[2], fault["cause"].rstrip(".")
            subject = f"“{phrases[int(place)][:60]}”" if place.isdecimal() else "Refused:"
            self.add_error("phrases", f"{subject} {cause}.")
