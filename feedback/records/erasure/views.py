"""The settings page for erasure and retention."""

from typing import Any, Self

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from feedback.access.actions.members import deactivate_member
from feedback.access.forms import ActionForm
from feedback.access.models import Member
from feedback.access.settings_forms import SettingsForm
from feedback.access.submissions import confirm
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Forbidden, Invalid, NotFound
from feedback.domain.actors import Permission
from feedback.log.dry_runs import forecast
from feedback.log.writing import locked
from feedback.records.erasure import actions, retention
from feedback.records.erasure.reach import preview_of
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


@members_only
def erasure(visit: Visit) -> HttpResponse:
    """The first POST only shows what would be erased."""
    visit.actor.require(Permission.MANAGE if visit.POST else Permission.AUDIT)
    form = ErasureForm(visit.POST) if visit.POST else ErasureForm.suggesting(visit.GET)
    if form.is_valid():
        try:
            with form.showing_refusals():
                next_step = _erase if "confirmed" in visit.POST else _ask_to_confirm
                return next_step(visit, form, form.erasure())
        except (NotFound, Forbidden) as error:
            form.add_error("which", error.detail)
    return _page(visit, form=form)


def _ask_to_confirm(visit: Visit, form: ErasureForm, wanted: Erasure) -> HttpResponse:
    if wanted.person is not None:
        person = actions.find_person(wanted.person, actor=visit.actor)
        return _page(visit, form=form, person=person, held_up=_held_up_without(visit, person))
    return _page(visit, form=form, found=preview_of(wanted, actor=visit.actor))


def _held_up_without(visit: Visit, person: Member) -> list[str]:
    if person == visit.member:  # The action refuses this, and says why.
        return []
    return forecast(lambda: deactivate_member(person.id, actor=visit.actor), actor=visit.actor)


def _erase(visit: Visit, form: ErasureForm, wanted: Erasure) -> HttpResponse:
    erased = actions.erase(wanted, actor=visit.actor)
    what = "the member" if erased.people else f"{erased.events} event{pluralize(erased.events)}"
    messages.success(visit, f"Erased {what}.")
    return redirect("erasure")


@require_POST
@members_only
def set_retention(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    form = RetentionForm(visit.POST)
    if form.is_valid():
        with form.changing(lambda: _retention_form(visit)), locked(visit.actor):
            _confirm_retention(visit, form.policy())
            retention.set_retention(form.policy(), actor=visit.actor)
            messages.success(visit, "The retention policy is saved.")
            return redirect("erasure")
    return _page(visit, ages=form)


def _confirm_retention(visit: Visit, policy: RetentionPolicy) -> None:
    expiring, erasing = retention.newly_due(visit.actor.project_id, policy)
    expired, erased, consequences = expiring.count(), erasing.count(), []
    if expired:
        consequences.append(f"{expired:,} open event{pluralize(expired)} would expire now.")
    if erased:
        requests = erasing.filter(is_request=True).count()
        among = f", with {requests:,} request{pluralize(requests)} among them" if requests else ""
        consequences.append(
            f"{erased:,} closed event{pluralize(erased)} would be erased now{among}. "
            "This cannot be undone."
        )
    # On a busy desk the counts grow between two presses, so the confirmation is bound only to their
    # order of magnitude.
    sizes = [expired.bit_length(), erased.bit_length()]
    verb = "Save and erase" if erased else "Save and expire"
    confirm(visit, "Save this retention policy?", consequences, verb=verb, bound_to=sizes)


def _retention_form(visit: Visit) -> RetentionForm:
    return RetentionForm.showing(retention.retention_of(visit.actor.project_id))


def _page(visit: Visit, **shown: object) -> HttpResponse:
    ages = _retention_form(visit)
    return render(visit, "erasure/erasure.html", {"form": ErasureForm(), "ages": ages, **shown})
