"""Signing in with a password, changing it, and asking for a new one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account import views as allauth
from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from feedback.access.accounts.guessing import WHILE_SIGNED_IN, remembering_browser
from feedback.access.accounts.resetting import ask_for_reset
from feedback.access.accounts.throttling import charge, network_of
from feedback.access.forms import EmailForm
from feedback.access.presses import unless_repeated
from feedback.access.queries import may_have_password, suspension_of
from feedback.access.visitors import View, Visit, members_only
from feedback.client.errors import Forbidden, RateLimited
from feedback.outbound.mail import can_mail


def ways_in() -> dict[str, Any]:
    return {
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
        "allows_passwords": settings.ALLOWS_PASSWORDS,
        "can_mail": can_mail(),
    }


def _throttled(advice: str) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest) -> HttpResponse:
            if request.method not in {"GET", "HEAD"} and not settings.ALLOWS_PASSWORDS:
                raise Forbidden(f"Passwords are off here. Sign in with {settings.OIDC_NAME}.")
            try:
                return view(request)
            except RateLimited as error:
                words = {"heading": "Too many tries", "detail": f"{advice} {error.detail}"}
                response = render(request, "access/refused.html", words, status=error.status)
                response["Retry-After"] = error.extensions["retry_after"]
                return response

        return guarded

    return decorate


@remembering_browser
@_throttled("There have been too many wrong passwords for this account, or from your network.")
def sign_in(request: HttpRequest) -> HttpResponse:
    user = get_user(request)
    context = ways_in() | {"suspension": user.is_authenticated and suspension_of(user.pk)}
    response: HttpResponse = allauth.LoginView.as_view(extra_context=context)(request)
    return response


def _own_password(allauths: View) -> View:
    @members_only
    @remembering_browser
    @_throttled("You have tried to change your password too often.")
    def view(visit: Visit) -> HttpResponse:
        if not may_have_password(visit.member.user):
            status = 200 if visit.method in {"GET", "HEAD"} else 403
            return render(visit, "access/no_password.html", ways_in(), status=status)
        if visit.method not in {"GET", "HEAD"}:
            charge([WHILE_SIGNED_IN.of(visit.user.pk)])
        return allauths(visit)

    return view


change = _own_password(allauth.password_change)
choose = _own_password(allauth.password_set)


@never_cache
@require_http_methods(["GET", "POST"])
@_throttled("Several links have been asked for already. If one came, the newest works.")
def reset(request: HttpRequest) -> HttpResponse:
    form, asked_for = EmailForm(request.POST or None), None
    if can_mail() and form.is_valid():
        asked_for = form.cleaned_data["email"]
        unless_repeated(request, lambda: ask_for_reset(asked_for, network=network_of(request)))
    return render(request, "access/reset.html", {"form": form, "asked_for": asked_for, **ways_in()})
