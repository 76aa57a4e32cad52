"""The page on which an admin sets Slack up for a project."""

import json
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from feedback.access.actions import link_slack
from feedback.access.queries import active_members
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Conflict, Invalid
from feedback.domain.actors import Permission
from notifications.slack.addresses import is_public_https
from notifications.slack.places import channels_of, operators_channels
from notifications.slack.setup import check, manifest
from notifications.views import back_to


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def setup(visit: Visit) -> HttpResponse:
    """Posting to it runs the checks."""
    is_checking, project = visit.method == "POST", visit.member.project
    visit.actor.require(Permission.MANAGE if is_checking else Permission.AUDIT)
    socket_mode = _uses_socket_mode(visit)
    context = {
        "has_token": bool(settings.SLACK_BOT_TOKEN),
        "socket_mode": socket_mode,
        "manifest": json.dumps(manifest(socket_mode=socket_mode), indent=2),
        "findings": check(project) if is_checking else [],
        "channels": channels_of(project).items(),
        "usual_channel": operators_channels().get(project.slug),
        "people": active_members().filter(project=project).order_by("email"),
    }
    return render(visit, "slack/setup.html", context)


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


def _uses_socket_mode(visit: Visit) -> bool:
    if chosen := visit.GET.get("clicks"):
        return chosen == "socket"
    return bool(settings.SLACK_APP_TOKEN) or not (
        settings.SLACK_SIGNING_SECRET or is_public_https()
    )
