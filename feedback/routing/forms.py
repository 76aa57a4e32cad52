from typing import Any

from django import forms

from feedback.access.forms import NamesField
from feedback.access.settings_forms import SettingsForm
from feedback.client.wire.requests import Priority
from feedback.routing.models import Route
from feedback.routing.wire import RouteDraft

_LISTS = ("sources", "categories", "target_types", "topics")


class RouteForm(SettingsForm):
    sources = NamesField(required=False, help_text="Such as human, tool or evaluator.")
    categories = NamesField(required=False, help_text="Such as correction, failure or timeout.")
    target_types = NamesField(required=False, help_text="Such as run, tool_call or message.")
    topics = NamesField(required=False, help_text="Such as feedback.action.edit, for signals.")
    priorities = forms.MultipleChoiceField(
        required=False,
        choices=[(priority.value, priority.title()) for priority in Priority],
        widget=forms.CheckboxSelectMultiple,
        help_text="A request’s own, or else metadata.priority. Without one, it is normal.",  # noqa: RUF001
    )
    handlers = forms.CharField(
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="One on each line, such as review or email:kim@example.com.",
    )
    is_default = forms.BooleanField(
        label="Default route",
        required=False,
        help_text="It counts only if no ordinary route matches.",
    )
    is_enabled = forms.BooleanField(
        label="Enabled", required=False, initial=True, help_text="A disabled route matches nothing."
    )

    @staticmethod
    def initial_for(route: Route) -> dict[str, Any]:
        stored: dict[str, Any] = route.definition
        lists = {name: ", ".join(stored[name]) for name in _LISTS}
        return stored | lists | {"handlers": "\n".join(stored["handlers"])}

    def as_draft(self) -> RouteDraft:
        given = {name: value for name, value in self.cleaned_data.items() if name != "name"}
        handlers = [line.strip() for line in given["handlers"].splitlines() if line.strip()]
        return RouteDraft.from_input(given | {"handlers": handlers})


class NewRouteForm(RouteForm):
    name = forms.CharField(help_text="Letters, digits, dots, dashes and underscores.")
