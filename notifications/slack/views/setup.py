"""The page on which an admin sets Slack up for a project."""

import json
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from feedback.access.actions import link_slack
from feedback.access.queries import active_members
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Conflict, Invalid
from feedback.domain.actors import Permission
from feedback.log.outbox import GiveUp
from notifications.slack.actions import AppDraft, connect_app, disconnect_app
from notifications.slack.addresses import is_public_https
from notifications.slack.credentials import credentials_of, is_connected, own_app
from notifications.slack.forms import AppForm
from notifications.slack.places import channels_of, usual_channel
from notifications.slack.setup import Finding, check, manifest
from notifications.views import back_to


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def setup(visit: Visit) -> HttpResponse:
    """Posting to it runs the checks."""
    is_checking = visit.method == "POST"
    visit.actor.require(Permission.MANAGE if is_checking else Permission.AUDIT)
    return _page(visit, _form(visit), check(visit.member.project) if is_checking else ())


@sensitive_post_parameters()
@require_POST
@members_only
def connect(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    form = _form(visit, visit.POST)
    if form.is_valid():
        with form.showing_refusals():
            connect_app(AppDraft.from_input(form.cleaned_data), actor=visit.actor)
            messages.success(visit, "The app is stored.")
            return _page(visit, _form(visit), check(visit.member.project))
    return _page(visit, form)


@require_POST
@members_only
def disconnect(visit: Visit) -> HttpResponse:
    disconnect_app(actor=visit.actor)
    messages.success(visit, "The app's tokens are forgotten.")
    return back_to(visit, "slack")


@require_POST
@members_only
def link_member(visit: Visit, member_id: UUID) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    try:
        slack_id = visit.POST.get("slack_id", "").strip() or None
        member = link_slack(member_id, slack_id, actor=visit.actor)
        messages.success(visit, f"{member} is linked to {slack_id or 'no Slack account'}.")
    except (Conflict, Invalid) as error:
        messages.error(visit, error.detail)
    return back_to(visit, "slack")


def _page(visit: Visit, form: AppForm, findings: Sequence[Finding] = ()) -> HttpResponse:
    project, socket_mode = visit.member.project, _uses_socket_mode(visit)
    context = {
        "is_connected": is_connected(project.id),
        "has_own_app": own_app(project.id) is not None,
        "socket_mode": socket_mode,
        "is_public": is_public_https(),
        "manifest": json.dumps(manifest(socket_mode=socket_mode), indent=2),
        "form": form,
        "findings": findings,
        "channels": channels_of(project).items(),
        "usual_channel": usual_channel(project),
        "people": active_members().filter(project=project).order_by("email"),
    }
    return render(visit, "slack/setup.html", context)


def _form(visit: Visit, data: QueryDict | None = None) -> AppForm:
    app = own_app(visit.actor.project_id)
    return AppForm(data, socket_mode=_uses_socket_mode(visit), channel=app.channel if app else "")


def _uses_socket_mode(visit: Visit) -> bool:
    if chosen := visit.GET.get("clicks"):
        return chosen == "socket"
    with suppress(GiveUp):
        app = credentials_of(visit.actor.project_id)
        if app.app_token or app.signing_secret:
            return bool(app.app_token)
    return not is_public_https()
