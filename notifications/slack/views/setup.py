"""The page on which an admin sets Slack up for a project."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from feedback.access.actions import link_chat_account
from feedback.access.chats import account_ids_of
from feedback.access.models import Member
from feedback.access.queries import active_members
from feedback.access.settings_forms import removing
from feedback.access.visitors import Visit, back_to, members_only
from feedback.contracts import GiveUp
from feedback.domain.actors import Permission
from notifications.slack.actions import AppDraft, connect_app, disconnect_app
from notifications.slack.addresses import is_public_https
from notifications.slack.credentials import credentials_of, is_connected, own_app
from notifications.slack.forms import AppForm, LinkForm
from notifications.slack.places import channels_of, usual_channel
from notifications.slack.setup import Finding, check, manifest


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
        with form.changing(lambda: _form(visit)):
            connect_app(AppDraft.from_input(form.cleaned_data), actor=visit.actor)
            messages.success(visit, "The app is stored.")
            return _page(visit, _form(visit), check(visit.member.project))
    return _page(visit, form)


@require_POST
@members_only
def disconnect(visit: Visit) -> HttpResponse:
    with removing(lambda: _form(visit), visit, "slack"):
        disconnect_app(actor=visit.actor)
    messages.success(visit, "The app's tokens are forgotten.")
    return back_to(visit, "slack")


@require_POST
@members_only
def link_member(visit: Visit, member_id: UUID) -> HttpResponse:
    visit.actor.require(Permission.MANAGE)
    form = LinkForm(visit.POST)
    people = active_members().filter(project=visit.actor.project_id)
    if form.is_valid():
        with form.changing(lambda: _link_form(get_object_or_404(people, pk=member_id))):
            slack_id = form.cleaned_data["slack_id"]
            member = link_chat_account("slack", member_id, slack_id, actor=visit.actor)
            messages.success(visit, f"{member} is linked to {slack_id or 'no Slack account'}.")
            return back_to(visit, "slack")
    return _page(visit, _form(visit), typed={member_id: form})


def _link_form(member: Member) -> LinkForm:
    return LinkForm(initial={"slack_id": account_ids_of(member).get("slack")})


def _page(
    visit: Visit,
    form: AppForm,
    findings: Sequence[Finding] = (),
    typed: Mapping[UUID, LinkForm] | None = None,
) -> HttpResponse:
    project, socket_mode = visit.member.project, _uses_socket_mode(visit)
    people = active_members().filter(project=project).order_by("email")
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
        "was_linking": bool(typed),
        "people": [(each, (typed or {}).get(each.id, _link_form(each))) for each in people],
    }
    return render(visit, "slack/setup.html", context)


def _form(visit: Visit, data: QueryDict | None = None) -> AppForm:
    app = own_app(visit.actor.project_id)
    return AppForm(data, socket_mode=_uses_socket_mode(visit), app=app)


def _uses_socket_mode(visit: Visit) -> bool:
    if chosen := visit.GET.get("clicks"):
        return chosen == "socket"
    with suppress(GiveUp):
        app = credentials_of(visit.actor.project_id)
        if app.app_token or app.signing_secret:
            return bool(app.app_token)
    return not is_public_https()
