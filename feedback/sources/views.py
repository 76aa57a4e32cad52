"""The settings pages for sources, and their forms."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.settings_forms import SettingsForm, removing
from feedback.access.submissions import once
from feedback.access.visitors import Visit, back_to, members_only, url_of
from feedback.client.errors import Invalid
from feedback.domain.actors import Permission
from feedback.sources import actions
from feedback.sources.models import Source
from feedback.sources.queries import find_source, sources_of
from feedback.sources.signing import has_secret
from feedback.sources.wire import DAY, SignalDefaults, SourceDraft, SourceRotation

_OVERLAPS = [(DAY, "For a day"), (7 * DAY, "For a week"), (0, "Not at all: it has leaked")]

_SAMPLE = {
    "action": "approve",
    "artifact_type": "reply",
    "artifact_id": "ticket-4812",
    "artifact_version": 1,
    "producer": "support",
    "task_type": "answer",
}


def _senders_secret() -> forms.CharField:
    return forms.CharField(
        label="The sender’s own secret",  # noqa: RUF001
        required=False,
        empty_value=None,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Only if it gives you one. Otherwise the desk makes it.",
    )


class SourceDefaultsForm(SettingsForm):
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


class SourceRotationForm(SettingsForm):
    overlap = forms.TypedChoiceField(label="Accept the old one too", choices=_OVERLAPS, coerce=int)
    secret = _senders_secret()

    def as_rotation(self) -> SourceRotation:
        return SourceRotation.from_input(self.cleaned_data)


@members_only
def sources(visit: Visit) -> HttpResponse:
    stored, form = sources_of(visit.actor), NewSourceForm(visit.POST or None)
    if form.is_valid():
        name = form.cleaned_data["name"]

        def add() -> str | None:
            form.require_new("source", stored.filter(name=name))
            return actions.save_source(name, form.as_draft(), actor=visit.actor).secret

        with form.showing_refusals():
            return _show_secret(visit, name, add, otherwise=f"{name} is added.")
    return render(visit, "sources/sources.html", {"sources": stored, "form": form})


@members_only
def source(visit: Visit, name: str) -> HttpResponse:
    found = find_source(name, actor=visit.actor)
    if visit.method != "POST":
        return _page(visit, found)
    form = SourceDefaultsForm(visit.POST)
    if form.is_valid():
        with form.changing(lambda: _form(find_source(name, actor=visit.actor))):
            actions.save_source(name, form.as_draft(), actor=visit.actor)
            messages.success(visit, f"{name} is saved.")
            return back_to(visit, "source", name)
    return _page(visit, found, form=form)


@require_POST
@members_only
def rotate(visit: Visit, name: str) -> HttpResponse:
    form = SourceRotationForm(visit.POST)

    def make_secret() -> str | None:
        form.require_unchanged(_rotation_form(find_source(name, actor=visit.actor)))
        return actions.rotate_secret(name, form.as_rotation(), actor=visit.actor).secret

    if form.is_valid():
        with form.showing_refusals():
            return _show_secret(visit, name, make_secret, otherwise=f"{name} has its new secret.")
    return _page(visit, find_source(name, actor=visit.actor), rotation=form)


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    with removing(lambda: _form(find_source(name, actor=visit.actor)), visit, "source", name):
        actions.remove_source(name, actor=visit.actor)
    messages.success(visit, f"{name} is removed.")
    return back_to(visit, "sources")


def _show_secret(
    visit: Visit, name: str, make: Callable[[], str | None], *, otherwise: str
) -> HttpResponse:
    """If the sender gave its own secret, there is none to show, and `otherwise` is said instead."""

    def works(secret: str) -> bool:
        return has_secret(find_source(name, actor=visit.actor), secret)

    visit.actor.require(Permission.MANAGE)
    if secret := once(visit, make, works=works, back=url_of(visit, "source", name)):
        return _page(visit, find_source(name, actor=visit.actor), secret=secret)
    messages.success(visit, otherwise)
    return back_to(visit, "source", name)


def _form(shown: Source) -> SourceDefaultsForm:
    return SourceDefaultsForm(initial=shown.defaults)


def _rotation_form(shown: Source) -> SourceRotationForm:
    return SourceRotationForm(secrets={"the secret": shown.sealed_secret})


def _page(visit: Visit, shown: Source, **context: object) -> HttpResponse:
    needed = {name: value for name, value in _SAMPLE.items() if name not in shown.defaults}
    usual = {
        "source": shown,
        "sample": json.dumps(needed, indent=2),
        "form": _form(shown),
        "rotation": _rotation_form(shown),
    }
    return render(visit, "sources/source.html", usual | context)
