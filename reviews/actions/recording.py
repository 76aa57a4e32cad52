"""The steps of a pending request: each changes its rows and appends its entry, and checks none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from feedback.client.wire.events import FeedbackStatus
from feedback.log.statements import insert_all
from feedback.log.writing import Log
from feedback.records.actions import advance
from reviews.domain import tally
from reviews.models import Decision, Queue, Request, Revision


@dataclass(frozen=True)
class Vote:
    seen: Revision
    actions: tally.Actions
    comment: str | None = None
    note: str | None = None


def record(log: Log, entry_type: str, request: Request, **columns: Any) -> None:
    """Change columns of a request, with an entry whose facts are their new values."""
    for name, value in columns.items():
        setattr(request, name, value)
    request.save(update_fields=columns)
    log.append(entry_type, about=request.event_id, facts={"request_id": request.id, **columns})


def record_release(log: Log, request: Request) -> None:
    record(log, "request.released", request, claimed_by=None, claimed_until=None)


def record_warnings(log: Log, request: Request, warnings: list[str]) -> None:
    request.warnings = warnings
    request.save(update_fields=("warnings",))
    facts, content = {"request_id": request.id}, {"warnings": warnings}
    log.append("request.warned", about=request.event_id, facts=facts, content=content)


def record_vote(log: Log, request: Request, vote: Vote) -> None:
    decision = Decision(
        request=request,
        revision=request.revision,
        digest=vote.seen.digest,
        actor=log.actor.id,
        via=log.actor.via,
        verdict=tally.summary(vote.actions).value,
        actions=[action.as_input() for action in vote.actions],
        comment=vote.comment,
        note=vote.note,
        created_at=log.now,
    )
    insert_all([decision])
    facts = {
        "request_id": request.id,
        "decision_id": decision.id,
        "revision": decision.revision,
        "verdict": decision.verdict,
    }
    content = {name: getattr(decision, name) for name in ("digest", "actions", "comment", "note")}
    log.append("request.voted", about=request.event_id, facts=facts, content=content)
    advance(log, request.event, FeedbackStatus.ACKNOWLEDGED)


def record_revision(
    log: Log, request: Request, actions: tally.Actions | None, *, onward: Sequence[Queue]
) -> None:
    proposal = None if actions is None else [action.as_input() for action in actions]
    request.revision += 1
    request.digest = request.digest_for(request.revision, proposal)
    request.save(update_fields=("revision", "digest"))
    revision = Revision.objects.create(
        request=request,
        number=request.revision,
        digest=request.digest,
        proposal=proposal,
        policy=request.queue.policy,
        onward=[queue.name for queue in onward],
        author=log.actor.id,
        created_at=log.now,
    )
    facts = {"request_id": request.id, "revision_id": revision.id, "number": revision.number}
    content = {name: getattr(revision, name) for name in ("digest", "proposal", "policy", "onward")}
    log.append("request.revised", about=request.event_id, facts=facts, content=content)
