from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from feedback.access.actions import add_member, deactivate_member
from feedback.access.forms import MemberForm
from feedback.access.models import Member
from feedback.access.visitors import Visit, members_only
from feedback.access.welcome import invite, may_be_invited
from feedback.client.errors import Conflict
from feedback.domain.actors import Permission, Role


@members_only
def members(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.AUDIT)
    form = MemberForm(visit.POST or None)
    if form.is_valid():
        email, role = form.cleaned_data["email"], Role(form.cleaned_data["role"])
        with form.showing_refusals():
            return _welcome(visit, add_member(email, role=role, actor=visit.actor))
    return _page(visit, form)


@require_POST
@members_only
def new_link(visit: Visit, member_id: UUID) -> HttpResponse:
    return _welcome(visit, get_object_or_404(Member, project=visit.member.project, pk=member_id))


@require_POST
@members_only
def deactivate(visit: Visit, member_id: UUID) -> HttpResponse:
    try:
        member = deactivate_member(member_id, actor=visit.actor)
    except Conflict as error:
        messages.error(visit, error.detail)
        return redirect("members")
    messages.success(visit, f"{member.email} no longer has access to this project.")
    return redirect("inbox" if member == visit.member else "members")


def _welcome(visit: Visit, member: Member) -> HttpResponse:
    if link := invite(member, actor=visit.actor):
        return _page(visit, MemberForm(), invited=member, link=link)
    said = f"{member.email} has the role {member.role}."
    if not member.user.has_usable_password():
        said += " Only the operator can give them a link, with `feedback-desk adduser`."
    messages.success(visit, said)
    return redirect("account" if member == visit.member else "members")


def _page(visit: Visit, form: MemberForm, **shown_once: object) -> HttpResponse:
    people = Member.objects.filter(project=visit.member.project).select_related("user")
    rows = [(member, may_be_invited(member)) for member in people.order_by("-is_active", "email")]
    return render(visit, "access/members.html", {"form": form, "rows": rows, **shown_once})
