"""Keeping decisions in progress, and deleting them."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from feedback.access.models import Member, User
from feedback.client.wire.requests import RequestState
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission
from feedback.log.registry import Person
from feedback.log.writing import Log, writing
from feedback.records.erasure.hooks import ErasureStep
from reviews.models import DraftDecision, Request
from reviews.models.decisions import drafts_on
from reviews.queries import requests_of


def save_draft(
    page: str, request_ids: Collection[UUID], fields: dict[str, list[str]], *, actor: Actor
) -> None:
    """Under the project's lock, so that none outlasts a request that is closing."""
    actor.require(Permission.REVIEW)
    pending = requests_of(actor).filter(pk__in=request_ids, state=RequestState.PENDING)
    with writing(actor):
        if still_open := list(pending.select_related(None).only("pk")):
            draft, _ = DraftDecision.objects.update_or_create(
                actor=actor.id, page=page, defaults={"fields": fields}
            )
            draft.requests.add(*still_open)


def discard_draft(page: str, *, actor: Actor) -> None:
    with writing(actor):
        DraftDecision.objects.filter(actor=actor.id, page=page).delete()


def end_drafts_on(request: Request) -> None:
    """Within the write that closes it. A bulk draft stays for its other requests."""
    for draft in drafts_on(request.id):
        if not draft.requests.filter(state=RequestState.PENDING).exists():
            draft.delete()


def erase_drafts(log: Log, erasing: ErasureStep) -> None:
    """A bulk draft goes whole, because its note may quote any of its requests."""
    DraftDecision.objects.filter(requests__event__in=erasing.events).delete()


def erase_drafts_of(actor: Actor, person: Person) -> None:
    with writing(actor):
        DraftDecision.objects.filter(actor=f"member:{person.member_id}").delete()


def discard_on_signing_out(*, user: User | None, **_: Any) -> None:
    theirs = [member.actor_id for member in Member.objects.filter(user=user)] if user else []
    with atomic_write():
        DraftDecision.objects.filter(actor__in=theirs).delete()
