"""The audit's pages for requests, decisions, deliveries, threads, policy, grants and servers."""

from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.urls import reverse

from feedback.access.admin import EntryAdmin, KeyAdmin, MemberAdmin
from feedback.access.audit.base import AuditAdmin
from feedback.access.audit.filters import A_HASH, AN_ACTOR, By
from feedback.access.audit.site import audit_site
from feedback.access.audit.tables import Related, actor_models, address
from feedback.access.chats import vias
from feedback.client.wire.deliveries import DeliveryState
from feedback.client.wire.requests import RequestState, Verdict
from feedback.provenance.admin import RecordAdmin, RunAdmin
from feedback.provenance.models import Run
from feedback.records.admin import EventAdmin
from feedback.records.models import Event
from reviews.audit.dossier import dossier_of
from reviews.audit.views import evidence
from reviews.delivery.langgraph_server.models import Server
from reviews.models import Decision, Delivery, Grant, Queue, Request, Rule, Thread
from reviews.search import REQUESTS, VOTES

audit_site.add_page("evidence", evidence)
actor_models["rule"] = Rule
actor_models["grant"] = Grant

# The lower parts know nothing of reviews, so their pages get these tables from here.
_THEIR_DECISIONS = Related("Their decisions", Decision, "actor", "actor_id")
MemberAdmin.add_related(_THEIR_DECISIONS, Related("Their grants", Grant, "giver"))
KeyAdmin.add_related(
    Related("Requests that it filed", Request, "owner", "actor_id"), _THEIR_DECISIONS
)
EntryAdmin.add_related(
    Related("Its request", Request, "event", "about"),
    Related("Decisions on that", Decision, "event", "about"),
)
EventAdmin.add_related(Related("Decisions on it", Decision, "event"))
EventAdmin.add_related(
    Related("Requests on its thread", Request, "thread_id", "thread_id"), last=True
)
RunAdmin.add_related(
    Related("What it asked", Request, "run_id", "run_id"),
    Related("What was decided", Decision, "run_id", "run_id"),
    Related("The decisions that it resumed on", Decision, "run_id", "continuation_of"),
)
RecordAdmin.add_related(Related("What its run asked", Request, "run_id", "run__run_id"))


def _by_event(path: str) -> dict[str, By]:
    ids = ("thread_id", "run_id", "subject_id")
    indexed = {n: By(f"{path}__{n}", is_indexed=True, index_owner=f"{path}__project") for n in ids}
    return indexed | {"event": By(path)}


@admin.register(Request, site=audit_site)
class RequestAdmin(AuditAdmin):
    title, blurb, rank = "Requests", "What agents asked, why, and what came of it.", 1
    about = "event_id"
    columns = ("title", "state", "closed_by", "queue", "event__thread_id", "created_at")
    details = (
        *("state", "closed_by", "closed_at", "cause", "reason", "queue", "asked_queue", "priority"),
        *("created_at", "expires_at", "owner", "requested_by", "event__subject_id"),
        *("event__graph_id", "graph_version", "event__thread_id", "event__run_id", "supersedes"),
        *("event", "event__erased_at", "id"),
    )
    filters = {
        "state": By("state", RequestState),
        **_by_event("event"),
        **{name: By(name) for name in ("queue", "owner")},
        "supersedes": By("supersedes", is_indexed=True),
        "rule": By("matches__rule"),
        "revision": By("revisions__id", is_indexed=True),
    }
    identifiers = ("id", "event", "thread_id", "run_id", "subject_id", "revision")
    corpus = REQUESTS
    dated = "created_at"
    order = ("-position",)
    joins = ("event", "queue")
    lead_template = "admin/audit/request.html"
    related = (
        Related("The grant that was given with it", Grant, "request"),
        Related("Asked anew as", Request, "supersedes"),
        Related("Other requests on its thread", Request, "thread_id", "event__thread_id"),
        Related("Runs on its thread", Run, "thread_id", "event__thread_id"),
        Related("Feedback on its thread", Event, "thread_id", "event__thread_id"),
    )

    def console_url(self, row: Request) -> str:
        return row.get_absolute_url()

    def evidence(self, row: Request) -> dict[str, object]:
        return {"request": row.id}

    def context_for(self, row: Request) -> dict[str, Any]:
        return {"dossier": dossier_of(row)}


class _OfARequest(AuditAdmin):
    about = "request__event_id"
    joins = ("request__event",)
    lead_template = "admin/audit/request.html"

    def console_url(self, row: Decision | Delivery) -> str:
        return row.request.get_absolute_url()

    def evidence(self, row: Decision | Delivery) -> dict[str, object]:
        return {"request": row.request_id}


@admin.register(Decision, site=audit_site)
class DecisionAdmin(_OfARequest):
    title, blurb, rank = "Decisions", "Who decided what, on which content, and by which way.", 2
    owner = "request__project"
    columns = ("verdict", "actor", "request", "revision", "via", "created_at")
    details = (*columns, "digest", "request__event__thread_id", "request__event__run_id", "id")
    filters = {
        "verdict": By("verdict", Verdict),
        "via": By("via", vias),
        **_by_event("request__event"),
        "request": By("request"),
        "actor": By("actor", pattern=AN_ACTOR),
        "digest": By("digest", pattern=A_HASH),
    }
    identifiers = ("id", "request", "thread_id", "run_id", "actor", "digest")
    corpus, corpus_path = VOTES, "request__"
    own_text = ("request__title", "comment", "note")
    dated = "created_at"

    def name_of(self, row: Decision) -> str:
        return f"{row.verdict.capitalize()}: {row.request.title}"

    def context_for(self, row: Decision) -> dict[str, Any]:
        return {"dossier": dossier_of(row.request), "in_focus": row}


@admin.register(Delivery, site=audit_site)
class DeliveryAdmin(_OfARequest):
    title, blurb, rank = "Deliveries", "Whether each answer reached its agent.", 3
    columns = ("state", "request", "run", "request__event__thread_id", "finished_at")
    details = (*columns, "started_at", "tries", "dismissed", "request__event__run_id", "id")
    filters = {
        "state": By("state", [state for state in DeliveryState if state != DeliveryState.RUNNING]),
        **_by_event("request__event"),
        "request": By("request"),
        "thread": By("thread", is_indexed=True),
    }
    identifiers = ("id", "request", "thread_id", "run_id")
    corpus, corpus_path = REQUESTS, "request__"
    dated = "finished_at"

    def name_of(self, row: Delivery) -> str:
        return f"The answer to: {row.request.title}"

    def context_for(self, row: Delivery) -> dict[str, Any]:
        return {"dossier": dossier_of(row.request)}


@admin.register(Thread, site=audit_site)
class ThreadAdmin(AuditAdmin):
    title, blurb, rank = "Threads", "The conversations of supervised graphs.", 5
    about = None
    #: A thread with no name only holds a tool call's lease, or the deliveries of erased threads.
    hidden = Q(name="")
    columns = ("name", "graph", "owner")
    details = (*columns, "paused_at", "problem")
    filters = {"thread_id": By("name"), "graph": By("graph")}
    identifiers = ("id", "thread_id")
    search_fields = ("name", "graph")
    order = ("name", "id")
    related = (
        Related("Requests", Request, "thread_id", "name"),
        Related("Decisions", Decision, "thread_id", "name"),
        Related("Deliveries", Delivery, "thread"),
        Related("Runs", Run, "thread_id", "name"),
        Related("Feedback", Event, "thread_id", "name"),
    )

    def name_of(self, row: Thread) -> str:
        return row.name

    def console_url(self, row: Thread) -> str:
        return address(reverse("thread", args=[row.name]), project=row.project)

    def evidence(self, row: Thread) -> dict[str, object]:
        return {"thread": row.name}


@admin.register(Queue, site=audit_site)
class QueueAdmin(AuditAdmin):
    title, blurb = "Queues", "Each queue's policy, and every change to it."
    columns = search_fields = ("name",)
    details = ("name", "id", "policy", "resembles", "alias_of")
    related = (Related("Requests in it", Request, "queue"),)


@admin.register(Rule, site=audit_site)
class RuleAdmin(AuditAdmin):
    title, blurb = "Rules", "Queue rules and auto rules, removed ones too."
    columns = ("name", "kind", "is_removed")
    details = (*columns, "id", "definition")
    filters = {"kind": By("kind", Rule.Kind.values)}
    search_fields = ("name",)
    related = (Related("Requests that it matched", Request, "rule"),)


@admin.register(Grant, site=audit_site)
class GrantAdmin(AuditAdmin):
    title, blurb = "Grants", "What reviewers allowed in advance, and what each grant approved."
    about = "event_id"
    columns = ("tool", "giver", "thread_id", "used_calls", "end", "expires_at")
    details = (
        *("tool", "args", "conditions", "giver", "request", "queue", "owner", "graph_id"),
        *("thread_id", "max_calls", "used_calls", "created_at", "expires_at", "end", "ended_at"),
        *("ended_by", "id"),
    )
    filters = {name: By(name) for name in ("giver", "request", "thread_id")}
    identifiers = ("id", "request", "thread_id")
    search_fields = ("tool",)
    dated = "created_at"
    order = ("-position",)
    joins = ("giver",)
    related = (Related("What it approved", Decision, "actor", "actor_id"),)

    def console_url(self, row: Grant) -> str:
        return row.request.get_absolute_url()

    def evidence(self, row: Grant) -> dict[str, object]:
        return {"request": row.request_id}


@admin.register(Server, site=audit_site)
class ServerAdmin(AuditAdmin):
    title, blurb = "Servers", "The LangGraph Servers that answers go to."
    columns = ("name", "url", "removed_at")
    details = (*columns, "has_key", "id")
    search_fields = ("name",)
