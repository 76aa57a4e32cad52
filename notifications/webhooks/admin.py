from django.contrib import admin

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.site import audit_site
from notifications.webhooks.models import Endpoint


@admin.register(Endpoint, site=audit_site)
class EndpointAdmin(AuditAdmin):
    title, blurb = "Webhooks", "Where entries of the log are sent."
    columns = ("name", "is_enabled", "removed_at")
    details = (*columns, "origin", "topics", "id")
    search_fields = ("name",)
