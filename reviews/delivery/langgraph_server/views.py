from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.domain.actors import Permission
from reviews.delivery.langgraph_server.actions import remove_server, save_server
from reviews.delivery.langgraph_server.forms import ServerForm
from reviews.delivery.langgraph_server.queries import find_server, servers_of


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
