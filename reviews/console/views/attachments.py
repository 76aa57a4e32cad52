from uuid import UUID

from django.http import HttpResponse
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from reviews.attachments import file_response
from reviews.console.queries import open_request


@require_safe
@members_only
def attachment(visit: Visit, request_id: UUID, index: int) -> HttpResponse:
    return file_response(open_request(visit, request_id), index)
