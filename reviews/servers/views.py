from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.domain.actors import Permission
from reviews.servers.actions import remove_server, save_server
from reviews.servers.forms import ServerForm


@members_only
def save(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    form = ServerForm(visit.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            server = save_server(form.cleaned_data["name"], form.as_draft(), actor=visit.actor)
            messages.success(visit, f"{server.name} is stored.")
            return redirect("graphs")
    return render(visit, "servers/save.html", {"form": form})


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    server = remove_server(name, actor=visit.actor)
    messages.success(visit, f"{server.name} is removed.")
    return redirect("graphs")
