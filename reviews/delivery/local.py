"""The desk as a worker sees it: the calls that a runner makes over HTTP, made directly."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django.db import InterfaceError, OperationalError

from feedback.client.errors import Unavailable
from feedback.client.resuming.outcomes import RequestOutcome
from feedback.client.resuming.resumer import Resumer
from feedback.client.wire.provenance import ProvenanceBatch, ProvenanceReply
from feedback.client.wire.requests import RequestQuery, RequestState, ReviewRequest
from feedback.client.wire.threads import (
    Claim,
    ClaimRequest,
    Finish,
    Lease,
    LeaseRequest,
    Renewal,
    ThreadReport,
)
from feedback.db.transactions import borrowed_connection
from feedback.domain.actors import Actor
from feedback.domain.correlation import labelled
from feedback.provenance.actions import store_records
from reviews.delivery import claims, deliveries, threads
from reviews.queries import search_requests
from reviews.wire import requests_as_wire


@contextmanager
def _as_if_remote() -> Iterator[None]:
    """Hold no connection between calls, and fail as the API would when the database is away."""
    try:
        with borrowed_connection():
            yield
    except (OperationalError, InterfaceError) as error:
        raise Unavailable(f"The database is unavailable: {error}") from error


class LocalResumer(Resumer):
    """Names the delivery in each log line."""

    def work_on(self, claim: Claim) -> list[RequestOutcome]:
        ids = {"delivery_id": claim.delivery.id} if claim.delivery else {}
        with labelled(graph=self.identity.graph, **ids):
            return super().work_on(claim)


class LocalDesk:
    def __init__(self, project_id: UUID) -> None:
        self.actor = Actor.system(project_id)
        #: So that it can also be the `manager` of a graph that runs in this process.
        self._threads = self

    @_as_if_remote()
    def lease(self, wanted: LeaseRequest) -> Lease:
        return threads.lease_thread(wanted, actor=self.actor)

    @_as_if_remote()
    def report(self, report: ThreadReport) -> list[ReviewRequest]:
        return requests_as_wire(threads.report_thread(report, actor=self.actor), actor=self.actor)

    @_as_if_remote()
    def pending(self, graph: str, thread_id: str) -> list[ReviewRequest]:
        query = RequestQuery(
            graph_id=graph, thread_id=thread_id, state=[RequestState.PENDING], limit=1000
        )
        found: list[ReviewRequest] = []
        while True:
            page = search_requests(query, actor=self.actor)
            found += page.items
            if page.next_cursor is None:
                return found[::-1]
            query.cursor = page.next_cursor

    @_as_if_remote()
    def claim(self, who: ClaimRequest) -> Claim | None:
        return claims.claim_work(who, actor=self.actor)

    @_as_if_remote()
    def renew(self, delivery_id: UUID, renewal: Renewal) -> Lease:
        return deliveries.renew_delivery(delivery_id, renewal, actor=self.actor)

    @_as_if_remote()
    def finish(self, delivery_id: UUID, finish: Finish) -> None:
        deliveries.finish_delivery(delivery_id, finish, actor=self.actor)

    @_as_if_remote()
    def record(self, batch: ProvenanceBatch) -> ProvenanceReply:
        return store_records(batch.records, actor=self.actor)
