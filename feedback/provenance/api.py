from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.provenance import ProvenanceBatch, ProvenanceReply, ProvenanceRun
from feedback.domain.actors import Permission
from feedback.provenance import actions, queries

router = Router(tags=["Provenance"])


@router.post(
    "/provenance", auth=needs(Permission.WRITE, Permission.RESUME), response=ProvenanceReply
)
def store_provenance(request: ApiRequest, body: ProvenanceBatch) -> HttpResponse:
    """Store records of langgraph-xai, in any order. Sending one again changes nothing."""
    return reply(actions.store_records(body.records, actor=request.auth))


@router.get("/provenance/runs/{run_id}", auth=needs(Permission.READ), response=ProvenanceRun)
def get_provenance_run(request: ApiRequest, run_id: str) -> HttpResponse:
    """A run with its records, the run that it continues, and those that continue it."""
    return reply(queries.read_run(run_id, actor=request.auth))
