from django.conf import settings
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from feedback.access.accounts import provider_sessions
from feedback.access.accounts.guessing import remembering_browser
from feedback.access.accounts.passwords import set_password
from feedback.access.accounts.welcome import (
    SETS_A_PASSWORD,
    make_first_admin,
    open_link,
    spend_link,
)
from feedback.access.forms import EmailForm, FirstAdminForm, PasswordForm
from feedback.access.models import User
from feedback.client.errors import Conflict, NotFound


@never_cache
@require_http_methods(["GET", "POST"])
@remembering_browser
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    try:
        link = open_link(secret)
        if link.user is None:
            return _first_admin(request, secret)
        if link.purpose in SETS_A_PASSWORD:
            return _choose_password(request, secret, link.user)
        spend_link(secret)
        return _sign_in(request, link.user)
    except (NotFound, Conflict) as error:
        return render(request, "access/spent_link.html", {"error": error}, status=error.status)


def _first_admin(request: HttpRequest, secret: str) -> HttpResponse:
    form = (FirstAdminForm if settings.ALLOWS_PASSWORDS else EmailForm)(request.POST or None)
    if form.is_valid():
        email, password = form.cleaned_data["email"], form.cleaned_data.get("password")
        with form.showing_refusals():
            return _sign_in(request, make_first_admin(secret, email=email, password=password))
    return render(request, "access/first_admin.html", {"form": form})


def _choose_password(request: HttpRequest, secret: str, user: User) -> HttpResponse:
    form = PasswordForm(request.POST or None)
    if form.is_valid():
        spend_link(secret)
        set_password(user, form.cleaned_data["password"])
        return _sign_in(request, user)
    return render(request, "access/choose_password.html", {"form": form, "email": user.email})


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    provider_sessions.vouch_for(user)
    login(request, user)
    request.session.set_expiry(None)  # A try at the provider has shortened it.
    return redirect(settings.LOGIN_REDIRECT_URL)
