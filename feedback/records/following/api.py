from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.entries import LogPage, LogQuery
from feedback.domain.actors import Permission
from feedback.records.following import queries
from feedback.records.following.news import log_group
from feedback.work.live import wait_for

router = Router(tags=["Log"])

#: Kept in the scope of a waiting call, so that each new look starts where the last one ended.
_LOOKED_UP_TO = "desk.log_position"


@router.get("/log", auth=needs(Permission.READ), response=LogPage)
def follow_log(request: ApiRequest, query: Query[LogQuery]) -> HttpResponse:
    """Entries after a position, oldest first. With `wait`, answers as soon as there is one.

    The same address takes a WebSocket, which sends each entry as a message.
    """
    scope = request.META.get("asgi.scope", {})
    query.after = scope.get(_LOOKED_UP_TO, query.after)
    page = queries.read_log(query, actor=request.auth)
    if page.items or page.next_cursor:
        return reply(page)
    scope[_LOOKED_UP_TO] = page.position
    return wait_for(reply(page), log_group(request.auth.project_id), query.wait)
