"""The audit's export page, and its downloads."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.http import content_disposition_header

from feedback.access.audit.filters import SINCE, UNTIL
from feedback.access.audit.scope import AuditRequest, in_scope
from feedback.access.audit.site import audit_site
from feedback.access.queries import active_members
from feedback.client.errors import DeskError, Invalid
from feedback.db.transactions import holding_no_connection
from feedback.domain.actors import Via
from feedback.log.actions import record_export
from feedback.log.models import Project
from feedback.signing.keys import Signer
from reviews.audit.evidence import NAMED, decisions_in, evidence_of, filters_in, subject_in
from reviews.audit.spreadsheet import spreadsheet_of

_USUAL_RANGE = timedelta(days=30)


def evidence(audit: AuditRequest) -> HttpResponseBase:
    if audit.GET.keys().isdisjoint({*NAMED, SINCE, UNTIL}):
        return _form(audit)
    try:
        return _export(audit)
    except DeskError as error:
        return _form(audit, error.detail, error.status)


def _export(audit: AuditRequest) -> StreamingHttpResponse:
    project, *others = in_scope(audit)
    if others:
        raise Invalid.fields([("project", "is required, since you audit several")])
    given, kind = audit.GET.dict(), audit.GET.get("format") or "json"
    name = f"{project.slug}-{timezone.now():%Y%m%d-%H%M%S}.{kind}"
    if kind == "json":
        subject = subject_in(given, project)
        lines = evidence_of(subject, exported_by=audit.user.get_username(), signer=Signer())
        _record(audit, project, "evidence", kind)
        return _download(lines, "application/json", f"evidence-{name}")
    if kind != "csv" or any(given.get(each) for each in NAMED):
        raise Invalid.fields([("format", "must be `json` or, for a range of days, `csv`")])
    rows = spreadsheet_of(decisions_in(given, project))
    _record(audit, project, "decisions", kind)
    return _download(rows, "text/csv; charset=utf-8", f"decisions-{name}")


def _record(audit: AuditRequest, project: Project, what: str, file_format: str) -> None:
    actor = active_members().get(user=audit.user.pk, project=project).as_actor(Via.CONSOLE)
    record_export(what, file_format, filters_in(audit.GET.dict()), actor=actor)


def _download(lines: Iterator[str], content_type: str, name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(
        holding_no_connection(lines), content_type=content_type, headers=headers
    )


def _form(audit: AuditRequest, refusal: str = "", status: int = 200) -> HttpResponse:
    today = timezone.now().date()
    usual = {SINCE: str(today - _USUAL_RANGE), UNTIL: str(today)}
    context = audit_site.each_context(audit) | {
        "refusal": refusal,
        "public_url": settings.PUBLIC_URL,
        "given": usual | audit.GET.dict(),
    }
    return render(audit, "admin/audit/export.html", context, status=status)
