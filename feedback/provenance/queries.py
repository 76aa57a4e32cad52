"""Reading provenance."""

from uuid import UUID

from feedback.client.documents import to_json
from feedback.client.errors import NotFound
from feedback.client.wire.provenance import ProvenanceRun
from feedback.domain.actors import Actor, Permission
from feedback.provenance.models import Run


def find_run(project_id: UUID, run_id: str | None) -> Run | None:
    if run_id is None:
        return None
    return Run.objects.filter(pk=Run.id_for(project_id, to_json(run_id)), is_erased=False).first()


def read_run(run_id: str, *, actor: Actor) -> ProvenanceRun:
    actor.require(Permission.READ)
    if (run := find_run(actor.project_id, run_id)) is None:
        raise NotFound("There is no such run.")
    following = Run.objects.filter(project=run.project_id, continuation_of=run.run_id)
    further = {
        "continued_by": list(following.order_by("started_at").values_list("run_id", flat=True)),
        "records": list(run.records.order_by("occurred_at", "id").values("kind", "body")),
    }
    as_stored = ProvenanceRun.model_fields.keys() - further.keys()
    return ProvenanceRun.from_reply(further | {name: getattr(run, name) for name in as_stored})
