"""The routes for reading and revoking grants. A grant is given with a vote."""

from uuid import UUID

from django.http import HttpResponse
from ninja import Query, Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.base import Page
from feedback.client.wire.grants import Grant, GrantQuery
from feedback.db.paging import page_of
from feedback.domain.actors import Permission
from reviews.actions import grants
from reviews.policy.grants import find_grant, search_grants
from reviews.presentation.grants import grants_as_wire

router = Router(tags=["Grants"])


@router.get("/grants", auth=needs(Permission.REVIEW, Permission.AUDIT), response=Page[Grant])
def list_grants(request: ApiRequest, query: Query[GrantQuery]) -> HttpResponse:
    """The live grants of the requests that you may see, newest first."""
    return reply(page_of(search_grants(query, actor=request.auth), query, grants_as_wire))


@router.get(
    "/grants/{uuid:grant_id}", auth=needs(Permission.REVIEW, Permission.AUDIT), response=Grant
)
def get_grant(request: ApiRequest, grant_id: UUID) -> HttpResponse:
    return reply(grants_as_wire([find_grant(grant_id, actor=request.auth)])[0])


@router.post("/grants/{uuid:grant_id}/revoke", auth=needs(Permission.REVIEW), response=Grant)
def revoke_grant(request: ApiRequest, grant_id: UUID) -> HttpResponse:
    """For its giver or an admin. What it has approved stays approved."""
    return reply(grants_as_wire([grants.revoke_grant(grant_id, actor=request.auth)])[0])
