"""The page that shows who gets mail, and the form in which members choose how often."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.queries import active_members
from feedback.access.settings_forms import SettingsForm
from feedback.access.views.keys import account_page
from feedback.access.visitors import Visit, back_to, members_only
from feedback.domain.actors import Permission, Role
from feedback.outbound.mail import can_mail
from notifications.email.actions import choose_frequency
from notifications.email.models import Frequency
from notifications.email.queries import frequencies_of, frequency_of


class PreferenceForm(SettingsForm):
    frequency = forms.TypedChoiceField(
        label="Write to me", choices=Frequency.choices, coerce=Frequency, widget=forms.RadioSelect
    )


@members_only
def overview(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.AUDIT)
    members = active_members().filter(project=visit.actor.project_id).exclude(role=Role.AUDITOR)
    frequencies = frequencies_of(members)
    context = {
        "is_set_up": can_mail(),
        "is_demo": settings.IS_DEMO,
        "sender": settings.DEFAULT_FROM_EMAIL,
        "rows": [(member, frequencies[member.id]) for member in members.order_by("email")],
    }
    return render(visit, "email/overview.html", context)


@require_POST
@members_only
def choose(visit: Visit) -> HttpResponse:
    form = PreferenceForm(visit.POST)
    if form.is_valid():
        with form.changing(
            lambda: PreferenceForm(initial={"frequency": frequency_of(visit.member)})
        ):
            choose_frequency(form.cleaned_data["frequency"], actor=visit.actor)
            messages.success(visit, "Your choice is saved.")
            return back_to(visit, "account")
        return account_page(visit, email_form=form)
    messages.error(visit, "Write to me: choose one of the three.")
    return back_to(visit, "account")
