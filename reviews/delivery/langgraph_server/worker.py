"""A worker's work on servers."""

from feedback.db.transactions import borrowed_connection
from feedback.work.dispatcher import wake
from reviews.delivery.langgraph_server.delivery import ResumableServer
from reviews.delivery.langgraph_server.models import Server
from reviews.delivery.langgraph_server.wakeups import RESUMER_NAME, RESUMES, has_work, park_if_early
from reviews.delivery.worker import LocalDesk, LocalResumer


def take_one(server_id: str) -> bool:
    # Read each time: an admin may have changed or removed it.
    with borrowed_connection():
        server = Server.objects.answering().filter(pk=server_id).first()
    if server is None:
        return False
    resumer = LocalResumer(LocalDesk(server.project_id), ResumableServer(server), name=RESUMER_NAME)
    if (claim := resumer.claim()) is None:
        return False
    with borrowed_connection():
        if claim.delivery is not None and has_work(server):
            wake(RESUMES, server_id)
    resumer.work_on(claim)
    if claim.delivery is not None:
        with borrowed_connection():
            park_if_early(claim.delivery.id)
    return True
