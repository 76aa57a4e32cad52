"""Who may audit, and which projects."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.cache import never_cache

from feedback.access.queries import memberships
from feedback.client.errors import Forbidden, Invalid, NotFound
from feedback.domain.actors import Permission, Via
from feedback.log.models import Project


class Audit(HttpRequest):
    """A request from an auditor or admin."""

    #: Every project in which they hold such a role.
    projects: list[Project]
    #: The one that `?project=` names.
    chosen: Project | None


def audited_by(request: HttpRequest) -> list[Project]:
    if not request.user.is_authenticated:
        return []
    members = memberships(request.user)
    return [each.project for each in members if each.as_actor(Via.CONSOLE).can(Permission.AUDIT)]


def in_scope(request: HttpRequest) -> list[Project]:
    audit = cast(Audit, request)
    return [audit.chosen] if audit.chosen else audit.projects


def auditors_only(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """The one door to the audit's pages. Only reading gets through it."""

    @wraps(view)
    def guarded(request: HttpRequest, *arguments: Any, **named: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        audit = cast(Audit, request)
        audit.projects = audited_by(request)
        if not audit.projects:
            raise Forbidden("This needs an auditor or an admin.")
        if request.method not in {"GET", "HEAD"}:
            raise Forbidden("The audit is read-only.")
        _refuse_nul(request)
        audit.chosen = _chosen(audit)
        return view(audit, *arguments, **named)

    return never_cache(guarded)


def _refuse_nul(request: HttpRequest) -> None:
    """PostgreSQL cannot even look for one."""
    for name, values in request.GET.lists():
        if "\0" in "".join(values):
            raise Invalid.fields([(name, "must not hold a NUL character")])


def _chosen(audit: Audit) -> Project | None:
    slug = audit.GET.get("project")
    chosen = next((project for project in audit.projects if project.slug == slug), None)
    if slug and chosen is None:
        raise NotFound("You audit no project of that name.")
    return chosen
