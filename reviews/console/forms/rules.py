from collections.abc import Sequence
from typing import Any, ClassVar, Self

from django import forms

from feedback.access.settings_forms import SettingsForm, Values
from feedback.client.errors import Invalid
from reviews.console.forms.conditions import Row, rows_in
from reviews.console.forms.queues import MessageField
from reviews.console.forms.values import Unclear
from reviews.domain.auto_rules import AutoRule
from reviews.domain.queue_rules import QueueRule
from reviews.models import Rule


class RuleForm(SettingsForm):
    shape: ClassVar[type[QueueRule | AutoRule]]
    no_queue: ClassVar[str]

    name = forms.CharField(help_text="What the history calls it. It cannot be changed later.")

    def __init__(self, data: Any, *, rule: Rule | None, queues: Sequence[str]) -> None:
        super().__init__(data, initial={"name": rule.name, **rule.definition} if rule else None)
        self.fields["name"].disabled = rule is not None
        choices = [("", self.no_queue), *((name, name) for name in queues)]
        self.fields["queue"].widget.choices = choices
        stored = rule.definition["conditions"] if rule else []
        self.rows = rows_in(data) if data else [Row.showing(each) for each in stored]

    def values(self) -> Values:
        return super().values() | {"conditions": [row.in_words() for row in self.rows]}

    def take_over(self, name: str, fresh: Self) -> None:
        if name == "conditions":
            self.rows = fresh.rows
        else:
            super().take_over(name, fresh)

    def definition(self) -> QueueRule | AutoRule:
        given = {name: value for name, value in self.cleaned_data.items() if name != "name"}
        if not self.rows:
            raise Invalid.field("conditions", "rule needs at least one condition")
        try:
            return self.shape.from_input(given | {"conditions": self._conditions()})
        except Invalid as error:
            raise self._beside_rows(error) from None

    def _conditions(self) -> list[dict[str, Any]]:
        conditions, faults = [], []
        for index, row in enumerate(self.rows):
            try:
                conditions.append(row.condition())
            except Unclear as doubt:
                faults.append((f"conditions.{index}.value", str(doubt)))
        if faults:
            raise Invalid.fields(faults)
        return conditions

    def _beside_rows(self, error: Invalid) -> Invalid:
        """Put the faults of conditions in their rows, and return the rest."""
        rest = []
        for fault in error.errors:
            match fault["field"].split("."):
                case ["conditions", index, part]:
                    self.rows[int(index)].blame(part, fault["cause"])
                case _:
                    rest.append((fault["field"], fault["cause"]))
        return Invalid.fields(rest)


class QueueRuleForm(RuleForm):
    shape, no_queue = QueueRule, "Choose a queue"

    queue = forms.CharField(label="Send it to", strip=False, widget=forms.Select)
    order = forms.IntegerField(
        initial=100, min_value=0, help_text="Of the rules that match, the lowest number wins."
    )


class AutoRuleForm(RuleForm):
    shape, no_queue = AutoRule, "Any queue"

    decision = forms.ChoiceField(choices=[("approve", "Approve"), ("reject", "Reject")])
    queue = forms.CharField(
        label="In", required=False, strip=False, empty_value=None, widget=forms.Select
    )
    comment = MessageField(
        label="Message to the agent",
        required=False,
        help_text="Without a reason for a rejection, a model tends to ask again.",
    )
    sample_one_in = forms.IntegerField(
        label="Send 1 in this many to a person",
        required=False,
        min_value=2,
        help_text="A spot check. Empty means none.",
    )
    shadow = forms.BooleanField(
        label="Run in shadow",
        required=False,
        initial=True,
        help_text="It decides nothing, and you see how often people agree with it.",
    )


FORMS: dict[str, type[RuleForm]] = {Rule.Kind.QUEUE: QueueRuleForm, Rule.Kind.AUTO: AutoRuleForm}
