from contextlib import suppress
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_GET

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Conflict
from feedback.db.transactions import holding_no_connection
from feedback.domain.actors import Permission
from feedback.transfer.exporting.filters import query_from
from feedback.transfer.exporting.formats import CONTENT_TYPES, export
from feedback.transfer.forms import OptionsForm, UploadForm
from feedback.transfer.models import Upload
from feedback.transfer.uploads import actions
from feedback.work.models import Job, Worker

_UPLOADS_LISTED = 20


@members_only
def transfer(visit: Visit) -> HttpResponse:
    is_post = visit.method == "POST"
    visit.actor.require(Permission.MANAGE if is_post else Permission.AUDIT)
    form = UploadForm(visit.POST, visit.FILES) if is_post else UploadForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        with form.showing_refusals():
            started = actions.start_upload(
                file, name=file.name, size=file.size, member=visit.member, actor=visit.actor
            )
            return _to_upload(visit, started.id)
    uploads = actions.uploads_for(visit.actor).defer("bad_rows", "preview")[:_UPLOADS_LISTED]
    context = {"form": form, "uploads": uploads, "largest": actions.LARGEST_FILE}
    return render(visit, "transfer/transfer.html", context)


@members_only
def upload(visit: Visit, upload_id: UUID) -> HttpResponse:
    found = actions.find_upload(upload_id, actor=visit.actor)
    form = OptionsForm(found, visit.POST if visit.method == "POST" else None)
    if form.is_bound and (response := _act(visit, found, form)):
        return response
    context = {
        "upload": found,
        "form": form,
        "has_worker": Worker.objects.alive().exists(),
        "job": found.job_id and Job.objects.filter(pk=found.job_id).first(),
    }
    return render(visit, "transfer/upload.html", context)


def _act(visit: Visit, found: Upload, form: OptionsForm) -> HttpResponse | None:
    """None if the form has to be mended. After a second click, the page shows how things stand."""
    visit.actor.require(Permission.MANAGE)
    is_confirmed, notice = "confirm" in visit.POST, ""
    with form.showing_refusals(), suppress(Conflict):
        if "discard" in visit.POST:
            actions.discard_upload(found.id, actor=visit.actor)
        elif is_confirmed and not form.has_changed():
            actions.confirm_upload(found.id, member=visit.member, actor=visit.actor)
        elif form.is_valid():
            # What is imported is what was previewed, so other options need another preview.
            actions.check_again(found.id, form.options(), actor=visit.actor)
            notice = "&changed=1" if is_confirmed else ""
    is_mendable = "discard" not in visit.POST and form.errors
    return None if is_mendable else _to_upload(visit, found.id, notice)


def _to_upload(visit: Visit, upload_id: UUID, more: str = "") -> HttpResponse:
    page = reverse("upload", args=[upload_id])
    return redirect(f"{page}?project={visit.member.project.slug}{more}")


@require_GET
@members_only  # type: ignore[arg-type]
def download(visit: Visit) -> HttpResponseBase:
    statuses = [status for status in visit.GET.getlist("status") if status]
    query = query_from(visit.GET.dict() | {"status": statuses})
    file_format, as_pairs = visit.GET.get("format") or "jsonl", bool(visit.GET.get("pairs"))
    blocks = export(query, file_format, as_pairs=as_pairs, actor=visit.actor)
    what = "pairs" if as_pairs else "feedback"
    name = f"{visit.member.project.slug}-{what}-{timezone.now():%Y-%m-%d}.{file_format}"
    return StreamingHttpResponse(
        holding_no_connection(blocks),
        content_type=CONTENT_TYPES[file_format],
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
