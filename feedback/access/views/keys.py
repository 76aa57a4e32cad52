"""Agents' keys and people's tokens. A secret is in one reply, and is kept nowhere."""

from uuid import UUID

from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from feedback.access.actions import create_key, create_token, revoke_key
from feedback.access.forms import KeyForm
from feedback.access.models import Key
from feedback.access.visitors import Visit, members_only
from feedback.domain.actors import Permission


@members_only
def keys(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.AUDIT)
    form, secret = KeyForm(visit.POST or None), None
    if form.is_valid():
        with form.showing_refusals():
            _, secret = create_key(**form.cleaned_data, actor=visit.actor)
            form = KeyForm()
    found = Key.objects.filter(project=visit.member.project).select_related("member")
    listed = found.order_by(F("revoked_at").desc(nulls_first=True), "-created_at")
    return render(visit, "access/keys.html", {"form": form, "keys": listed, "secret": secret})


@members_only
def account(visit: Visit) -> HttpResponse:
    secret = None
    if visit.method == "POST":
        _, secret = create_token(visit.member, actor=visit.actor)
    tokens = visit.member.key_set.filter(revoked_at=None).order_by("-created_at")
    return render(visit, "access/account.html", {"tokens": tokens, "secret": secret})


@require_POST
@members_only
def revoke(visit: Visit, key_id: UUID) -> HttpResponse:
    key = revoke_key(key_id, actor=visit.actor)
    messages.success(visit, f"{key.prefix}… is revoked.")
    return redirect("account" if key.member == visit.member else "keys")
