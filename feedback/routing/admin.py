from django.contrib import admin

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.site import audit_site
from feedback.routing.models import Route


@admin.register(Route, site=audit_site)
class RouteAdmin(AuditAdmin):
    title, blurb = "Routes", "Which feedback goes to which handlers."
    columns = ("name", "removed_at")
    details = (*columns, "id", "definition")
    search_fields = ("name",)
