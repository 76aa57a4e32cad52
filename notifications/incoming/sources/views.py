import json

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from notifications.incoming.models import Source
from notifications.incoming.sources import actions
from notifications.incoming.sources.forms import DefaultsForm, NewSourceForm, RotationForm
from notifications.incoming.sources.queries import find_source, sources_of
from notifications.views import back_to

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
        with form.showing_refusals():
            name = form.cleaned_data["name"]
            if stored.filter(name=name).exists():
                raise Invalid.field("name", "is taken by another source")
            saved = actions.save_source(name, form.as_draft(), actor=visit.actor)
            return _after(visit, saved, f"{name} is added.")
    return render(visit, "incoming/sources.html", {"sources": stored, "form": form})


@members_only
def source(visit: Visit, name: str) -> HttpResponse:
    found = find_source(name, actor=visit.actor)
    if visit.method != "POST":
        return _page(visit, found)
    form = DefaultsForm(visit.POST)
    if form.is_valid():
        with form.showing_refusals():
            saved = actions.save_source(name, form.as_draft(), actor=visit.actor)
            return _after(visit, saved, f"{name} is saved.")
    return _page(visit, found, form=form)


@require_POST
@members_only
def rotate(visit: Visit, name: str) -> HttpResponse:
    form = RotationForm(visit.POST)
    if form.is_valid():
        with form.showing_refusals():
            saved = actions.rotate_secret(name, form.as_rotation(), actor=visit.actor)
            return _after(visit, saved, f"{name} has its new secret.")
    return _page(visit, find_source(name, actor=visit.actor), rotation=form)


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    actions.remove_source(name, actor=visit.actor)
    messages.success(visit, f"{name} is removed.")
    return back_to(visit, "sources")


def _after(visit: Visit, saved: actions.Saved, news: str) -> HttpResponse:
    """A secret is shown in this very reply: a redirect would have to store it somewhere."""
    if saved.secret:
        return _page(visit, saved.source, secret=saved.secret)
    messages.success(visit, news)
    return back_to(visit, "source", saved.source.name)


def _page(visit: Visit, shown: Source, **context: object) -> HttpResponse:
    needed = {name: value for name, value in _SAMPLE.items() if name not in shown.defaults}
    usual = {
        "source": shown,
        "sample": json.dumps(needed, indent=2),
        "form": DefaultsForm(initial=shown.defaults),
        "rotation": RotationForm(),
    }
    return render(visit, "incoming/source.html", usual | context)
