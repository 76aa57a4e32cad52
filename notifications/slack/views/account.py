"""The page on which a member links their own Slack account."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from feedback.access.actions import link_chat_account
from feedback.access.chats import account_ids_of
from feedback.access.submissions import once
from feedback.access.visitors import Visit, back_to, members_only, url_of
from feedback.client.errors import Conflict, Invalid
from notifications.slack import linking
from notifications.slack.credentials import is_connected


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def account(visit: Visit) -> HttpResponse:
    if visit.method != "POST":
        return _page(visit)
    if visit.POST.get("do") == "code":
        back = url_of(visit, "slack_account")
        code = once(visit, lambda: linking.new_code(visit.member), works=linking.is_live, back=back)
        return _page(visit, command=f"/desk link {code}")
    try:
        messages.success(visit, _change(visit))
    except (Conflict, Invalid) as error:
        messages.error(visit, error.detail)
    return back_to(visit, "slack_account")


def _change(visit: Visit) -> str:
    match visit.POST.get("do"):
        case "confirm":
            linking.confirm(visit.member, visit.POST.get("slack_id", ""), actor=visit.actor)
            return "Your Slack account is linked."
        case "deny":
            linking.forget(visit.member)
            return "Nothing was linked, and the code no longer works."
        case "unlink":
            link_chat_account("slack", visit.member.id, None, actor=visit.actor)
            return "Your Slack account is no longer linked."
    raise Invalid("That is not one of this page's buttons.")


def _page(visit: Visit, command: str | None = None) -> HttpResponse:
    context = {
        "is_connected": is_connected(visit.actor.project_id),
        "attempt": linking.awaiting_confirmation(visit.member),
        "account_id": account_ids_of(visit.member).get("slack"),
        "link_command": command,
    }
    return render(visit, "slack/account.html", context)
