"""The console's pages for servers."""

from typing import Any

from django import forms, template
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from feedback.access.settings_forms import SettingsForm
from feedback.access.visitors import Visit, members_only
from feedback.domain.actors import Permission
from reviews.delivery.langgraph_server.actions import (
    ServerDraft,
    find_server,
    remove_server,
    save_server,
    servers_of,
)
from reviews.delivery.langgraph_server.models import Server

#: `TEMPLATES` names this module as the tag library `servers`.
register = template.Library()


class ServerForm(SettingsForm):
    name = forms.CharField(help_text="It cannot be changed later.")
    url = forms.CharField(label="URL", widget=forms.URLInput({"autocomplete": "off"}))
    key = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Stored encrypted, and never shown again. Empty keeps a stored key.",
    )

    def __init__(self, data: Any = None, *, server: Server | None = None) -> None:
        initial = {"name": server.name, "url": server.url} if server else None
        super().__init__(
            data, initial=initial, secrets={"its key": server.sealed_key if server else None}
        )
        self.fields["name"].disabled = server is not None

    def as_draft(self) -> ServerDraft:
        given = {name: self.cleaned_data[name] for name in ("url", "key")}
        return ServerDraft.from_input({name: value for name, value in given.items() if value})


@members_only
def save(visit: Visit, name: str | None = None) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    stored = find_server(name, actor=visit.actor) if name else None
    form = ServerForm(visit.POST or None, server=stored)
    if form.is_valid():
        with (
            form.changing(lambda: ServerForm(server=find_server(name, actor=visit.actor)))
            if name
            else form.creating(
                "server", servers_of(visit.actor).filter(name=form.cleaned_data["name"])
            )
        ):
            server = save_server(form.cleaned_data["name"], form.as_draft(), actor=visit.actor)
            messages.success(visit, f"{server.name} is stored.")
            return redirect("graphs")
    return render(visit, "servers/save.html", {"form": form, "server": stored})


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    server = remove_server(name, actor=visit.actor)
    messages.success(visit, f"{server.name} is removed.")
    return redirect("graphs")


@register.simple_tag(takes_context=True)
def servers_section(context: template.Context) -> dict[str, Any]:
    """Every member sees which servers are in trouble, since their answers wait on them."""
    servers = Server.objects.stored().filter(project=context["request"].actor.project_id)
    return {"servers": list(servers.order_by("name")), "form": ServerForm()}


urlpatterns = [
    path("graphs/servers/", save, name="save_server"),
    path("graphs/servers/<name>/", save, name="server"),
    path("graphs/servers/<name>/remove/", remove, name="remove_server"),
]
