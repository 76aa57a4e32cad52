from django.contrib import admin

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.site import audit_site
from feedback.sources.models import Source


@admin.register(Source, site=audit_site)
class SourceAdmin(AuditAdmin):
    title, blurb = "Sources", "The systems that post signals by webhook."
    columns = ("name", "removed_at")
    details = (*columns, "defaults", "id")
    search_fields = ("name",)
