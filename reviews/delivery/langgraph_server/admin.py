from django.contrib import admin

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.site import audit_site
from reviews.delivery.langgraph_server.models import Server


@admin.register(Server, site=audit_site)
class ServerAdmin(AuditAdmin):
    title, blurb = "Servers", "The LangGraph Servers that answers go to."
    columns = ("name", "url", "removed_at")
    details = (*columns, "has_key", "id")
    search_fields = ("name",)
