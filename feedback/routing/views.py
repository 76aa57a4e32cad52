"""The settings pages for routes."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from feedback.access.forms import NamesField
from feedback.access.settings_forms import SettingsForm, removing
from feedback.access.visitors import Visit, members_only, url_of
from feedback.client.wire.requests import Priority
from feedback.domain.actors import Permission
from feedback.routing import actions
from feedback.routing.handlers import IS_ROUTING_JOB, route_handlers
from feedback.routing.models import Route
from feedback.routing.queries import find_route, routes_of
from feedback.routing.wire import RouteDraft
from feedback.work.models import Job

_LISTS = ("sources", "categories", "target_types", "topics")

_CONDITIONS = {
    "sources": "source",
    "categories": "category",
    "target_types": "target type",
    "priorities": "priority",
    "topics": "topic",
}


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


@members_only
def routes(visit: Visit) -> HttpResponse:
    stored = sorted(routes_of(visit.actor), key=lambda route: route.definition["is_default"])
    troubled = Job.objects.filter(IS_ROUTING_JOB, Job.HAS_ERROR, project=visit.actor.project_id)
    context = {
        "rows": [(route, _conditions(route)) for route in stored],
        "failing": troubled.filter(state__in=(Job.State.PENDING, Job.State.FAILED)).count(),
        "has_router": bool(settings.ROUTER),
    }
    return render(visit, "routing/routes.html", context)


@members_only
def new_route(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    form = NewRouteForm(visit.POST or None)
    if form.is_valid():
        name = form.cleaned_data["name"]
        with form.creating("route", routes_of(visit.actor).filter(name=name)):
            actions.save_route(name, form.as_draft(), actor=visit.actor)
            return _back(visit, f"{name} is saved.")
    return _page(visit, form)


@members_only
def route(visit: Visit, name: str) -> HttpResponse:
    found = find_route(name, actor=visit.actor)
    if visit.method != "POST":
        return _page(visit, _opened(visit, name), found)
    visit.actor.require(Permission.MANAGE)
    form = RouteForm(visit.POST)
    if form.is_valid():
        with form.changing(lambda: _opened(visit, name)):
            actions.save_route(name, form.as_draft(), actor=visit.actor)
            return _back(visit, f"{name} is saved.")
    return _page(visit, form, found)


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    with removing(lambda: _opened(visit, name), visit, "route", name):
        actions.remove_route(name, actor=visit.actor)
    return _back(visit, f"{name} is removed.")


def _opened(visit: Visit, name: str) -> RouteForm:
    return RouteForm(initial=RouteForm.initial_for(find_route(name, actor=visit.actor)))


def _conditions(route: Route) -> list[tuple[str, list[str]]]:
    return [(word, route.definition[f]) for f, word in _CONDITIONS.items() if route.definition[f]]


def _page(visit: Visit, form: RouteForm, shown: Route | None = None) -> HttpResponse:
    context = {"form": form, "route": shown, "offers": sorted(route_handlers().items())}
    return render(visit, "routing/route.html", context)


def _back(visit: Visit, message: str) -> HttpResponse:
    messages.success(visit, message)
    return redirect(url_of(visit, "routes"))
