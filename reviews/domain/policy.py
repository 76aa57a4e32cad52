"""A queue's policy, and who may decide under it."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from feedback.client.errors import Forbidden
from feedback.client.wire.base import Identifier, Seconds, Wire
from feedback.domain.actors import Actor, Permission


def _distinct_addresses(emails: list[str]) -> list[str]:
    addresses = sorted({email.strip().lower() for email in emails})
    if not all("@" in address for address in addresses):
        raise ValueError("must be email addresses")
    return addresses


class Policy(Wire):
    approvals_required: int = Field(default=1, strict=True, ge=1, le=100)
    exclude_requester: bool = Field(default=False, strict=True)
    reviewers: Annotated[list[Identifier], AfterValidator(_distinct_addresses)] = []
    expires_in: Seconds | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if 0 < len(self.reviewers) < self.approvals_required:
            raise ValueError("`approvals_required` is more than the number of `reviewers`")
        return self

    def deadline_for(self, expires_in: float | None) -> float | None:
        """An agent may shorten the queue's deadline, but never extend it."""
        return min(filter(None, (self.expires_in, expires_in)), default=None)


def check_may_decide(
    actor: Actor, *, made_under: Policy, current: Policy, requested_by: str | None
) -> None:
    """A revision keeps its policy, but who reviews a queue is looked up as they decide."""
    actor.require(Permission.REVIEW, Permission.DECIDE)
    if actor.email is None:
        if any(p.reviewers or p.approvals_required > 1 for p in (made_under, current)):
            raise Forbidden("A key cannot decide in a queue that names reviewers or needs two.")
    elif current.reviewers and actor.email not in current.reviewers:
        raise Forbidden("You are not one of this queue's reviewers.")
    elif made_under.exclude_requester and actor.email == (requested_by or "").strip().lower():
        raise Forbidden("You are named as this request's requester, so someone else must decide.")
