from functools import partial

from django.contrib import admin
from django.db.models import Q
from django.urls import reverse

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.filters import By
from feedback.access.audit.site import audit_site
from feedback.client.wire.events import FeedbackCategory, FeedbackSource, FeedbackStatus
from feedback.log.models import Project
from feedback.records.models import EXECUTION_IDS, Event
from feedback.records.queries import EVENTS, names_to_offer, with_minor_id
from feedback.records.threads import on_thread

_INDEXED = ("thread_id", "run_id", "subject_id", "target_id", "correlation_id", "idempotency_key")


@admin.register(Event, site=audit_site)
class EventAdmin(AuditAdmin):
    title, blurb, rank = "Feedback", "Corrections, ratings, scores, failures and requests.", 4
    columns = ("category", "source", "status", "thread_id", "created_at")
    details = (
        *("request", "category", "feedback_type", "source", "status", "target_type", "target_id"),
        *("subject_id", *EXECUTION_IDS, "correlation_id", "idempotency_key"),
        *("occurred_at", "created_at", "updated_at", "erased_at", "id"),
        *("metadata", "target_metadata", "context_metadata", "provenance"),
    )
    filters = {
        "category": By(
            "category", FeedbackCategory, custom=partial(names_to_offer, column="category")
        ),
        "source": By("source", FeedbackSource, custom=partial(names_to_offer, column="source")),
        "status": By("status", FeedbackStatus),
        **{name: By(name) for name in _INDEXED},
        "thread_id": By("thread_id", is_indexed=True, rule=on_thread),
        "signal": By("signals__id", is_indexed=True),
    }
    identifiers = ("id", *_INDEXED, "signal")
    corpus = EVENTS
    dated = "created_at"
    order = ("-position",)
    lead_template = "admin/audit/event.html"

    def name_of(self, row: Event) -> str:
        return "Erased feedback" if row.erased_at else f"{row.category} from {row.source}"

    def with_other_id(self, project: Project, identifier: str) -> Q:
        return with_minor_id(project.id, identifier)

    def console_url(self, row: Event) -> str:
        return reverse("event", args=[row.id])

    def evidence(self, row: Event) -> dict[str, object]:
        return {"event": row.id}
