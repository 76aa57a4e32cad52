from typing import Any, Self

from django import forms

from feedback.access.forms import ActionForm
from feedback.access.settings_forms import SettingsForm
from feedback.client.errors import Invalid
from feedback.records.erasure.wire import Erasure, RetentionPolicy

_DAY = 86400
_KINDS = {
    "subject_id": "A customer, by subject id",
    "thread_id": "A thread, by its id",
    "feedback_id": "One event or request, by its feedback id",
    "person": "A member, by email address",
}


def _days(label: str, help_text: str) -> forms.FloatField:
    return forms.FloatField(label=label, help_text=help_text, required=False, max_value=3650)


class RetentionForm(SettingsForm):
    expire_after = _days(
        "Days until open feedback expires", "Empty means never. A request has its own deadline."
    )
    erase_after = _days(
        "Days until closed feedback is erased",
        "Empty means never. This takes decided requests too, and what is older already.",
    )

    @classmethod
    def showing(cls, policy: RetentionPolicy) -> Self:
        ages = policy.model_dump(exclude_none=True)
        return cls(initial={name: f"{seconds / _DAY:g}" for name, seconds in ages.items()})

    def policy(self) -> RetentionPolicy:
        given = {name: days for name, days in self.cleaned_data.items() if days is not None}
        return RetentionPolicy.from_input({name: days * _DAY for name, days in given.items()})


class ErasureForm(ActionForm):
    kind = forms.ChoiceField(label="What to erase", choices=_KINDS.items())
    which = forms.CharField(label="Id or address", strip=False)

    @classmethod
    def suggesting(cls, query: Any) -> Self:
        """Other pages link here with `?thread_id=` and the like."""
        kind = next((kind for kind in _KINDS if kind in query), None)
        return cls(initial={"kind": kind, "which": kind and query[kind]})

    def erasure(self) -> Erasure:
        try:
            return Erasure.from_input({self.cleaned_data["kind"]: self.cleaned_data["which"]})
        except Invalid as error:
            raise Invalid.field("which", error.errors[0]["cause"]) from None
