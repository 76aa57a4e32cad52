"""The page on which members link their own account in a chat."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from django.views.decorators.http import require_http_methods

from feedback.access.actions.members import link_chat_account
from feedback.access.chats import account_ids_of
from feedback.access.submissions import once
from feedback.access.visitors import Visit, back_to, members_only, url_of
from feedback.client.errors import Conflict, Invalid
from notifications.chat import accounts
from notifications.chat.accounts import account_page
from notifications.chat.protocol import Chat


def account_path(chat: Chat) -> URLPattern:
    """The page's route, for the chat's own `urlpatterns`."""
    return path(f"settings/your-{chat.name}/", _account, {"chat": chat}, name=account_page(chat))


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def _account(visit: Visit, chat: Chat) -> HttpResponse:
    if visit.method != "POST":
        return _page(visit, chat)
    if visit.POST.get("do") == "code":
        code = once(
            visit,
            lambda: accounts.new_code(chat, visit.member),
            works=lambda made: accounts.is_live(chat, made),
            back=url_of(visit, account_page(chat)),
        )
        return _page(visit, chat, command=f"{chat.command} link {code}")
    try:
        messages.success(visit, _change(visit, chat))
    except (Conflict, Invalid) as error:
        messages.error(visit, error.detail)
    return back_to(visit, account_page(chat))


def _change(visit: Visit, chat: Chat) -> str:
    match visit.POST.get("do"):
        case "confirm":
            account_id = visit.POST.get(chat.kind.id_field, "")
            accounts.confirm_link(chat, visit.member, account_id, actor=visit.actor)
            return f"Your {chat.label} account is linked."
        case "deny":
            accounts.forget_code(chat, visit.member)
            return "Nothing was linked, and the code no longer works."
        case "unlink":
            link_chat_account(chat.name, visit.member.id, None, actor=visit.actor)
            return f"Your {chat.label} account is no longer linked."
    raise Invalid("That is not one of this page's buttons.")


def _page(visit: Visit, chat: Chat, command: str | None = None) -> HttpResponse:
    context = {
        "chat": chat.kind,
        "is_connected": chat.is_connected(visit.actor.project_id),
        "attempt": accounts.awaiting_confirmation(chat, visit.member),
        "account_id": account_ids_of(visit.member).get(chat.name),
        "link_command": command,
    }
    return render(visit, "chat/account.html", context)
