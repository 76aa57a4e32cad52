"""Handing a file to a browser, which must never take it for a page or a script of the desk's."""

import mimetypes
import re

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from feedback.client.wire.attachments import Attachment, Display
from reviews.attachments.files import read_attachment
from reviews.models import Request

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
# Among these are line ends, and the marks that make `gpj.exe` read as `exe.jpg`.
_UNSAFE_IN_A_NAME = re.compile(r"[^\w .,()+@=-]")


def file_response(request: Request, index: int) -> HttpResponse:
    attachment, content = read_attachment(request, index)
    is_download = attachment.shown_as is Display.DOWNLOAD
    disposition = content_disposition_header(is_download, _saved_name(attachment))
    return HttpResponse(
        content,
        content_type=_SERVED_AS.get(attachment.shown_as or Display.DOWNLOAD, attachment.media_type),
        headers=_HEADERS | {"Content-Disposition": disposition},
    )


def _saved_name(attachment: Attachment) -> str:
    """What was shown as a picture or a PDF is saved as one, whatever its name claims."""
    name, media_type = _UNSAFE_IN_A_NAME.sub("_", attachment.name), attachment.media_type or ""
    endings = tuple(mimetypes.guess_all_extensions(media_type))
    needs_ending = attachment.shown_as in {Display.IMAGE, Display.PDF} or "." not in name
    if needs_ending and not name.lower().endswith(endings):
        return name + (mimetypes.guess_extension(media_type) or "")
    return name
