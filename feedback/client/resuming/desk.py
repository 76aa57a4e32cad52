"""The five calls that supervising and resuming are made of."""

from typing import Protocol
from uuid import UUID

from feedback.client.connection import Call, Connection
from feedback.client.wire.requests import ReviewRequest
from feedback.client.wire.threads import (
    Claim,
    ClaimReply,
    ClaimRequest,
    Finish,
    Lease,
    LeaseRequest,
    Renewal,
    ThreadReply,
    ThreadReport,
)


class ThreadDesk(Protocol):
    """The desk over HTTP, the desk from within its own worker, or `FakeDesk`."""

    def lease(self, wanted: LeaseRequest) -> Lease: ...

    def report(self, report: ThreadReport) -> list[ReviewRequest]: ...

    def claim(self, who: ClaimRequest) -> Claim | None: ...

    def renew(self, delivery_id: UUID, renewal: Renewal) -> Lease: ...

    def finish(self, delivery_id: UUID, finish: Finish) -> None: ...


class HasThreads(Protocol):
    """What `manager=` takes."""

    @property
    def threads(self) -> ThreadDesk: ...


class HttpThreads:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def lease(self, wanted: LeaseRequest) -> Lease:
        # Few tries: an agent waits on this before every run.
        call = Call("POST", "/threads/lease", Lease.from_reply, wanted.as_input(), tries=2)
        return self.connection.send(call)

    def report(self, report: ThreadReport) -> list[ReviewRequest]:
        call = Call("POST", "/threads/report", ThreadReply.from_reply, report.as_input())
        return self.connection.send(call).requests

    def claim(self, who: ClaimRequest) -> Claim | None:
        body = who.as_input()
        call = Call(
            "POST", "/deliveries/claim", ClaimReply.from_reply, body, wait=who.wait, tries=1
        )
        return self.connection.send(call).claim

    def renew(self, delivery_id: UUID, renewal: Renewal) -> Lease:
        path = f"/deliveries/{delivery_id}/renew"
        return self.connection.send(Call("POST", path, Lease.from_reply, renewal.as_input()))

    def finish(self, delivery_id: UUID, finish: Finish) -> None:
        path = f"/deliveries/{delivery_id}/finish"
        self.connection.send(Call("POST", path, lambda _: None, finish.as_input()))
