"""Django's admin site, reduced to read-only pages and one search box."""

from collections.abc import Callable
from typing import Any, cast

from django.apps import apps
from django.conf import settings
from django.contrib.admin import AdminSite
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse

from feedback.access.audit.scope import ScopedAdmin, audited_by, auditors_only
from feedback.access.audit.search import findings_for

# The console has the account pages, and `view_on_site` would reveal other projects' objects.
_LEFT_OUT = {"logout", "password_change", "password_change_done", "view_on_site", "jsi18n"}


class AuditSite(AdminSite):
    site_header = site_title = "Feedback Desk"
    index_title = "Audit"

    def __init__(self) -> None:
        super().__init__()
        self._pages: list[URLPattern] = []

    @property
    def admins(self) -> list[ScopedAdmin]:
        models = filter(self.is_registered, apps.get_models())
        registered = [cast(ScopedAdmin, self.get_model_admin(model)) for model in models]
        return sorted(registered, key=lambda admin: (admin.rank, admin.title))

    def add_page(self, name: str, view: Callable[..., HttpResponseBase]) -> None:
        self._pages.append(path(f"{name}/", auditors_only(view), name=name))

    def get_urls(self) -> list[URLResolver | URLPattern]:
        stock = [url for url in super().get_urls() if getattr(url, "name", None) not in _LEFT_OUT]
        return [*self._pages, *stock]

    def has_permission(self, request: HttpRequest) -> bool:
        return bool(audited_by(request))

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        return auditors_only(view)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"site_header": self.site_header, "admins": self.admins}

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect_to_login(reverse("admin:index"), settings.LOGIN_URL)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        term = request.GET.get("q", "")
        findings = findings_for(term, self.admins, request) if term.strip() else None
        context = self.each_context(request) | {"term": term, "findings": findings}
        return TemplateResponse(request, "admin/audit/index.html", context)


audit_site = AuditSite()
