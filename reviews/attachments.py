"""The files of requests: storing, erasing, checking and serving them.

Storing and erasing happen under the project's lock. A file is served so that a browser never takes
it for one of the desk's own pages or scripts.
"""

import hashlib
import mimetypes
import re
from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from PIL import Image

from feedback.client.attachments.budget import FileLists
from feedback.client.attachments.intake import FileIntake
from feedback.client.errors import Conflict, NotFound
from feedback.client.wire.attachments import Attachment, Display
from feedback.extensions.redaction import redact
from feedback.log.restores import counted
from feedback.log.writing import Log
from feedback.records.erasure.hooks import ErasureStep
from reviews.models import File, Request

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF")
# A few kilobytes can unpack to gigabytes. This limit is above what a phone's camera saves by
# default.
_MOST_PIXELS = 80_000_000

_HEADERS = {
    # `sandbox` gives whatever opens an origin of its own, with no script and no cookies.
    # A PDF is drawn by the browser's own viewer, which is apart from the desk's origin anyway.
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_SERVED_AS = {
    Display.TEXT: "text/plain; charset=utf-8",
    Display.DOWNLOAD: "application/octet-stream",
}
# The unsafe characters include line ends, and the marks that make `gpj.exe` read as `exe.jpg`.
_UNSAFE_IN_A_NAME = re.compile(r"[^\w .,()+@=-]")


def intake_of(lists: FileLists) -> FileIntake:
    return FileIntake(lists, redact, _can_show)


def store_files(request: Request, contents: Mapping[str, bytes]) -> None:
    ids = {File.id_for(request.project_id, sha256): sha256 for sha256 in request.file_hashes}
    stored = set(File.objects.filter(pk__in=ids).values_list("pk", flat=True))
    for pk in ids.keys() - stored:
        if ids[pk] not in contents:
            raise Conflict("A file of this request is no longer stored, so it cannot be copied.")
        columns = {"sha256": ids[pk], "content": contents[ids[pk]]}
        File.objects.create(id=pk, project_id=request.project_id, **columns)
    link = File.requests.through
    link.objects.bulk_create(link(file_id=pk, request_id=request.id) for pk in ids)


def erase_files(log: Log, step: ErasureStep) -> None:
    """A file is erased with the last request that has it."""
    links = File.requests.through.objects.filter(request__event__in=step.events)
    if ids := set(links.values_list("file", flat=True)):
        links.delete()
        File.objects.filter(pk__in=ids, requests=None).only("pk").delete()


def count_files(project_id: UUID, steps: Sequence[ErasureStep]) -> Iterator[str]:
    files = File.objects.filter(project=project_id)
    has_it = {
        pk: list(files.filter(pk=pk).values_list("requests__event", flat=True))
        for step in steps
        for pk in files.filter(requests__event__in=step.events).values_list("pk", flat=True)
    }
    going = {event for step in steps for event in step.events}
    shared = sum(not going.issuperset(events) for events in has_it.values())
    yield from counted(len(has_it) - shared, "{}", "attached file")
    yield from counted(shared, "But not the content of {}, which other requests have too", "file")


def has_intact_files(request: Request) -> bool:
    return all(_content_of(request, sha256) is not None for sha256 in request.file_hashes)


def faults_in_files(project_id: UUID) -> Iterator[str]:
    """Checks the files for `verifylog`, which has already compared `attachments` with the log."""
    vouched_for: set[str] = set()
    requests = Request.objects.filter(project=project_id).exclude(attachments=[])
    for request in requests.only("attachments").iterator():
        linked = set(request.files.values_list("sha256", flat=True))
        for sha256 in sorted(request.file_hashes - linked):
            yield f"request {request.id} has lost its file {sha256}"
        for sha256 in request.file_hashes & linked - vouched_for:
            if _content_of(request, sha256) is None:
                yield f"request {request.id} has a file that does not match its hash {sha256}"
        vouched_for |= request.file_hashes
    for sha256 in File.objects.filter(project=project_id).values_list("sha256", flat=True):
        if sha256 not in vouched_for:
            yield f"file {sha256} is not in the log"


def file_response(request: Request, index: int) -> HttpResponse:
    attachment, content = _read_attachment(request, index)
    is_download = attachment.shown_as is Display.DOWNLOAD
    disposition = content_disposition_header(is_download, _saved_name(attachment))
    return HttpResponse(
        content,
        content_type=_SERVED_AS.get(attachment.shown_as or Display.DOWNLOAD, attachment.media_type),
        headers=_HEADERS | {"Content-Disposition": disposition},
    )


def _can_show(content: bytes) -> bool:
    """Whether a reviewer's browser can safely show an image. Reads only the header."""
    try:
        with Image.open(BytesIO(content), formats=_IMAGE_FORMATS) as image:
            return image.width * image.height <= _MOST_PIXELS
    except Exception:  # Each format has its own ways to refuse a damaged file.
        return False


def _read_attachment(request: Request, index: int) -> tuple[Attachment, bytes]:
    """Returns only content that matches the hash which the request's digest covers."""
    if index >= len(request.attachments):
        raise NotFound("This request has no such attachment. It may have been erased.")
    attachment = Attachment.from_reply(request.attachments[index])
    if attachment.sha256 is None:
        raise NotFound(f"This attachment was left out (`{attachment.left_out}`).")
    if (content := _content_of(request, attachment.sha256)) is None:
        raise Conflict(
            "The stored file is not the one that was attached. Have the operator run "
            "`feedback-desk verifylog`."
        )
    return attachment, content


def _content_of(request: Request, sha256: str) -> bytes | None:
    found = request.files.filter(sha256=sha256).values_list("content", flat=True).first()
    if isinstance(found, bytes) and hashlib.sha256(found).hexdigest() == sha256:
        return found
    return None


def _saved_name(attachment: Attachment) -> str:
    """What was shown as a picture or a PDF is saved as one, whatever its name claims."""
    name, media_type = _UNSAFE_IN_A_NAME.sub("_", attachment.name), attachment.media_type or ""
    endings = tuple(mimetypes.guess_all_extensions(media_type))
    needs_ending = attachment.shown_as in {Display.IMAGE, Display.PDF} or "." not in name
    if needs_ending and not name.lower().endswith(endings):
        return name + (mimetypes.guess_extension(media_type) or "")
    return name
