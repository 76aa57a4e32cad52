import json
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.settings_forms import removing
from feedback.access.submissions import once
from feedback.access.visitors import Visit, back_to, members_only, url_of
from feedback.domain.actors import Permission
from feedback.sources.models import Source
from feedback.sources.sources import actions
from feedback.sources.sources.forms import DefaultsForm, NewSourceForm, RotationForm
from feedback.sources.sources.queries import find_source, sources_of
from feedback.sources.sources.signing import has_secret

_SAMPLE = {
    "action": "approve",
    "artifact_type": "reply",
    "artifact_id": "ticket-4812",
    "artifact_version": 1,
    "producer": "support",
    "task_type": "answer",
}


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
    return render(visit, "incoming/sources.html", {"sources": stored, "form": form})


@members_only
def source(visit: Visit, name: str) -> HttpResponse:
    found = find_source(name, actor=visit.actor)
    if visit.method != "POST":
        return _page(visit, found)
    form = DefaultsForm(visit.POST)
    if form.is_valid():
        with form.changing(lambda: _form(find_source(name, actor=visit.actor))):
            actions.save_source(name, form.as_draft(), actor=visit.actor)
            messages.success(visit, f"{name} is saved.")
            return back_to(visit, "source", name)
    return _page(visit, found, form=form)


@require_POST
@members_only
def rotate(visit: Visit, name: str) -> HttpResponse:
    form = RotationForm(visit.POST)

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
    """There is none to show if the sender gave its own."""

    def works(secret: str) -> bool:
        return has_secret(find_source(name, actor=visit.actor), secret)

    visit.actor.require(Permission.MANAGE)
    if secret := once(visit, make, works=works, back=url_of(visit, "source", name)):
        return _page(visit, find_source(name, actor=visit.actor), secret=secret)
    messages.success(visit, otherwise)
    return back_to(visit, "source", name)


def _form(shown: Source) -> DefaultsForm:
    return DefaultsForm(initial=shown.defaults)


def _rotation_form(shown: Source) -> RotationForm:
    return RotationForm(secrets={"the secret": shown.sealed_secret})


def _page(visit: Visit, shown: Source, **context: object) -> HttpResponse:
    needed = {name: value for name, value in _SAMPLE.items() if name not in shown.defaults}
    usual = {
        "source": shown,
        "sample": json.dumps(needed, indent=2),
        "form": _form(shown),
        "rotation": _rotation_form(shown),
    }
    return render(visit, "incoming/source.html", usual | context)
