from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet

from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.filters import By
from feedback.access.audit.site import audit_site
from feedback.access.audit.tables import Related
from feedback.client.wire.provenance import RunStatus
from feedback.log.models import Project
from feedback.provenance.explanations import timeline_run
from feedback.provenance.models import Record, Run
from feedback.provenance.queries import Timeline
from feedback.records.admin import EventAdmin
from feedback.records.models import Event


@admin.register(Run, site=audit_site)
class RunAdmin(AuditAdmin):
    title, blurb, rank = "Runs", "Calls of graphs, as their agents recorded them.", 6
    about = None
    hidden = Q(is_erased=True)
    columns = ("run_id", "graph_id", "thread_id", "status", "started_at")
    details = (*columns, "ended_at", "continuation_of", "received_at", "is_cut")
    filters = {
        "status": By("status", RunStatus),
        **{name: By(name) for name in ("run_id", "thread_id", "continuation_of")},
    }
    identifiers = ("id", "run_id", "thread_id")
    search_fields = ("graph_id",)
    dated = "started_at"
    order = ("-started_at", "id")
    lead_template = "admin/audit/run.html"
    related = (
        Related("Resumed as", Run, "continuation_of", "run_id"),
        Related("Its feedback", Event, "run_id", "run_id"),
        Related("What the agent recorded", Record, "run"),
    )

    def narrowed(self, projects: Sequence[Project], given: Mapping[str, str]) -> QuerySet[Any]:
        """`run_id` has no index, so this filters by the primary key, which is derived from it."""
        rows = super().narrowed(projects, given)
        if "run_id" not in given:
            return rows
        return rows.filter(pk__in=[Run.id_for(each.id, given["run_id"]) for each in projects])

    def name_of(self, row: Run) -> str:
        return str(row.run_id)

    def evidence(self, row: Run) -> dict[str, object]:
        return {"run": row.run_id}

    def context_for(self, row: Run) -> dict[str, Any]:
        return {"timeline": Timeline([timeline_run(row)])}


@admin.register(Record, site=audit_site)
class RecordAdmin(AuditAdmin):
    title, blurb = "Run records", "Agents' own decisions, evidence, nodes and tools."
    owner, about = "run__project", None
    columns = ("kind", "record_id", "run", "occurred_at")
    details = (*columns, "run__thread_id")
    filters = {"run": By("run"), "record_id": By("record_id")}
    identifiers = ("id", "record_id")
    search_fields = ("kind",)
    lead_template = "admin/audit/record.html"

    def name_of(self, row: Record) -> str:
        return f"{row.kind} {row.record_id}"


EventAdmin.add_related(Related("Its run", Run, "run_id", "run_id"))
