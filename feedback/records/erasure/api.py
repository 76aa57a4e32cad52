from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.domain.actors import Permission
from feedback.records.erasure import actions, retention
from feedback.records.erasure.wire import Erased, Erasure, RetentionPolicy

router = Router(tags=["Erasure"])


@router.post("/erasures", auth=needs(Permission.MANAGE), response=Erased)
def erase_data(request: ApiRequest, body: Erasure) -> HttpResponse:
    """Erase an event, a thread, a subject or a person, for good. It is safe to repeat."""
    return reply(actions.erase(body, actor=request.auth))


@router.get("/retention", auth=needs(Permission.AUDIT), response=RetentionPolicy)
def get_retention(request: ApiRequest) -> HttpResponse:
    return reply(retention.retention_of(request.auth.project_id))


@router.put("/retention", auth=needs(Permission.MANAGE), response=RetentionPolicy)
def save_retention(request: ApiRequest, body: RetentionPolicy) -> HttpResponse:
    """An age that is left out is switched off."""
    return reply(retention.set_retention(body, actor=request.auth))
