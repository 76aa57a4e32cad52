from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Invalid
from feedback.log.models import Job
from notifications.views import PAGE_SIZE, back_to, once_tried
from notifications.webhooks import actions
from notifications.webhooks.forms import EndpointForm, NewEndpointForm, RotationForm
from notifications.webhooks.models import Endpoint
from notifications.webhooks.queries import endpoints_of, find_endpoint, history_of, webhook_id_of


@members_only
def endpoints(visit: Visit) -> HttpResponse:
    stored, form = endpoints_of(visit.actor), NewEndpointForm(visit.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            name = form.cleaned_data["name"]
            if stored.filter(name=name).exists():
                raise Invalid.field("name", "is taken by another endpoint")
            added, secret = actions.save_endpoint(name, form.as_draft(), actor=visit.actor)
            return _page(visit, added, secret=secret)
    rows = [(each, history_of(each).filter(tries__gt=0).first()) for each in stored]
    return render(visit, "webhooks/endpoints.html", {"rows": rows, "form": form})


@members_only
def endpoint(visit: Visit, name: str) -> HttpResponse:
    found = find_endpoint(name, actor=visit.actor)
    if visit.method != "POST":
        return once_tried(visit, _page(visit, found), history_of(found)[:1])
    form = EndpointForm(visit.POST)
    if form.is_valid():
        with form.showing_refusals():
            actions.save_endpoint(name, form.as_draft(), actor=visit.actor)
            messages.success(visit, f"{name} is saved.")
            return back_to(visit, "webhook", name)
    return _page(visit, found, form=form)


@require_POST
@members_only
def rotate(visit: Visit, name: str) -> HttpResponse:
    form = RotationForm(visit.POST)
    if not form.is_valid():
        return _page(visit, find_endpoint(name, actor=visit.actor), rotation=form)
    rotated, secret = actions.rotate_secret(name, form.as_rotation(), actor=visit.actor)
    return _page(visit, rotated, secret=secret)


@require_POST
@members_only
def send_test(visit: Visit, name: str) -> HttpResponse:
    actions.send_test(name, actor=visit.actor)
    return back_to(visit, "webhook", name, waits=True)


@require_POST
@members_only
def resend(visit: Visit, name: str, send_id: UUID) -> HttpResponse:
    actions.resend(name, send_id, actor=visit.actor)
    return back_to(visit, "webhook", name, waits=True)


@require_POST
@members_only
def remove(visit: Visit, name: str) -> HttpResponse:
    actions.remove_endpoint(name, actor=visit.actor)
    messages.success(visit, f"{name} is removed.")
    return back_to(visit, "webhooks")


def _page(visit: Visit, shown: Endpoint, **context: object) -> HttpResponse:
    history = history_of(shown)
    page = Paginator(history, PAGE_SIZE).get_page(visit.GET.get("page"))
    usual = {
        "endpoint": shown,
        "page": page,
        "rows": [(send, webhook_id_of(send)) for send in page],
        "waiting": history.filter(state=Job.State.PENDING).count(),
        "form": EndpointForm(initial=EndpointForm.initial_for(shown)),
        "rotation": RotationForm(),
    }
    return render(visit, "webhooks/endpoint.html", usual | context)
