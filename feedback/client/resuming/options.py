"""What a graph or flow is known by, whatever its framework."""

from collections.abc import Sequence
from dataclasses import dataclass

from feedback.client.errors import Misconfigured
from feedback.client.wire.threads import ClaimRequest

#: In what a framework stores: the version that wrote it, and the delivery that it was written for.
VERSION_MARK = "desk_version"
DELIVERY_MARK = "desk_delivery"


@dataclass(frozen=True, kw_only=True)
class BaseOptions:
    name: str
    version: str | None = None
    accepts_versions: Sequence[str | None] = ()

    def __post_init__(self) -> None:
        if isinstance(self.accepts_versions, str):
            raise Misconfigured("`accepts_versions` takes a list, not one string.")
        claim_for(self, resumer="-")


def claim_for(options: BaseOptions, *, resumer: str) -> ClaimRequest:
    versions = {"version": options.version, "accepts_versions": list(options.accepts_versions)}
    return ClaimRequest.from_input({"graph": options.name, "resumer": resumer, **versions})
