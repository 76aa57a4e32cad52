"""Taking a member's address and own words out of queues and requests. Their votes stay."""

import json
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Q

from feedback.client.documents import compact
from feedback.client.wire.events import MOVE_VERBS
from feedback.client.wire.requests import RequestState, Verdict
from feedback.domain.actors import Actor
from feedback.learning.entries import CAPTURED
from feedback.log.erasure import ERASED, erase_story
from feedback.log.models import Entry
from feedback.log.registry import Data, Person
from feedback.log.replay import stories
from feedback.log.writing import Log, writing
from reviews.actions.closing import cancel
from reviews.domain.requesters import has_address
from reviews.models import Request

_NAMING = (
    "queue.created",
    "queue.changed",
    "request.filed",
    "request.revised",
    "request.policy_changed",
)
_SPEAKING = (
    *("request.voted", "request.commented", "request.cancelled"),
    *(f"feedback.{status}" for status in MOVE_VERBS),
)
_WORDS = ("comment", "note", "text", "reason")


def erase_person(actor: Actor, person: Person) -> None:
    entries = Entry.objects.filter(
        Q(type__in=_NAMING, content__body__icontains=compact(person.email)[1:-1])
        | Q(type__in=_SPEAKING, actor=_actor_id(person)),
        project=actor.project_id,
    )
    for about in set(entries.values_list("about", flat=True)):
        with writing(actor) as log:
            _cancel_if_theirs(log, about, person)
            erase_story(log, about, partial(_without, person, _comments_of(person, about)))


def _actor_id(person: Person) -> str:
    return f"member:{person.member_id}"


def _cancel_if_theirs(log: Log, about: UUID, person: Person) -> None:
    """With no name on it, nothing would bar them from approving it if they came back."""
    pending = Request.objects.filter(event=about, state=RequestState.PENDING)
    for request in pending.select_related("event"):
        if has_address(person.email, request.requested_by):
            cancel(log, request, Request.Cause.CANCELLED)


def _comments_of(person: Person, about: UUID) -> set[str]:
    """What they told the agent, which revisions, signals and the answer repeat."""
    theirs = (c for c in stories([about]) if c.actor == _actor_id(person))
    actions = (a for vote in theirs if vote.type == "request.voted" for a in vote.data["actions"])
    return {action["comment"] for action in actions if action.get("comment")}


def _without(person: Person, comments: set[str], entry: Entry) -> Data:
    content: Data = json.loads(entry.content.body)
    if entry.type in _SPEAKING and entry.actor == _actor_id(person):
        content |= {name: ERASED for name in _WORDS if content.get(name)}
    if entry.type == CAPTURED and str(content.get("payload", {}).get("reason")) in comments:
        content["payload"]["reason"] = ERASED
    if entry.type.startswith(("queue.", "request.")):
        _unname(content, person)
        _unquote(content, comments)
    return content


def _unname(content: Data, person: Person) -> None:
    if has_address(person.email, content.get("requested_by")):
        content["requested_by"] = person.stand_in
    for policy in (content.get("policy", {}), *content.get("other_policies", {}).values()):
        for name in {"reviewers", "escalate_to"} & policy.keys():
            policy[name] = [person.stand_in if a == person.email else a for a in policy[name]]


def _unquote(content: Data, comments: set[str]) -> None:
    actions = content.get("actions") or content.get("proposal") or []
    if "answer" in content:
        content["answer"] = _unsaid(content["answer"], _mere_remarks(comments, actions))
    for action in actions:
        if action.get("comment") in comments and action["decision"] != Verdict.RESPOND:
            action["comment"] = ERASED


def _mere_remarks(comments: set[str], actions: list[Data]) -> set[str]:
    """A response or an edited argument is the answer itself, and may not be delivered yet."""
    given = [a if a["decision"] == Verdict.RESPOND else a.get("value") for a in actions]
    return {comment for comment in comments if compact(comment) not in compact(given)}


def _unsaid(answer: Any, remarks: set[str]) -> Any:
    if isinstance(answer, list):
        return [_unsaid(each, remarks) for each in answer]
    if not isinstance(answer, dict):
        return answer
    said = (name for name in ("comment", "message") if isinstance(answer.get(name), str))
    changes: Data = {name: ERASED for name in said if answer[name] in remarks}
    if "decisions" in answer:
        changes["decisions"] = _unsaid(answer["decisions"], remarks)
    return answer | changes
