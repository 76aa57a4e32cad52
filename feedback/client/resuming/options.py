"""What a graph or flow is known by, whatever its framework."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from feedback.client.errors import Misconfigured
from feedback.client.wire.threads import PROTOCOL, ClaimRequest

#: In what a framework stores: the version that wrote it, and the delivery that it was written for.
VERSION_MARK = "desk_version"
DELIVERY_MARK = "desk_delivery"


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    name: str
    version: str | None = None
    accepts_versions: Sequence[str | None] = ()
    #: Whether one turn can deliver all of a thread's answers.
    takes_batches: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.accepts_versions, str):
            raise Misconfigured("`accepts_versions` takes a list, not one string.")
        claim_for(self, resumer="-")


def claim_for(options: BaseOptions, *, resumer: str) -> ClaimRequest:
    versions = {"version": options.version, "accepts_versions": list(options.accepts_versions)}
    abilities = {"protocol": PROTOCOL, "batch": options.takes_batches}
    return ClaimRequest.from_input(
        {"graph": options.name, "resumer": resumer, **versions, **abilities}
    )
