"""Who may read an event and what follows from it: its request, entries, signals and provenance.

| Who | Reads |
|---|---|
| Admins, auditors, and the desk itself | Everything |
| A reviewer | Everything outside the queues that name other people |
| A key | Its agent's own work, and the graphs that it has access to |
| A key with `decide` | Also the requests in queues that name nobody |
| A key with `read_all` | Everything |

A key's limits to graphs and queues hold on top of that.
"""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Protocol
from uuid import UUID

from django.db.models import Q

from feedback.access.queries import keys_of_agent
from feedback.client.errors import Forbidden
from feedback.domain.actors import Actor, Permission
from feedback.domain.queue_names import queue_key
from feedback.records.models import Event

_ONLY_FOR_READING = {Permission.READ_ALL, Permission.DECIDE}


class OwnershipLookup(Protocol):
    """Answers the questions about queues and threads, which belong to `reviews`."""

    def queues_closed_to(self, actor: Actor) -> Collection[UUID]:
        """The queues that name their reviewers, and do not name this actor."""

    def escalated_to(self, actor: Actor) -> Iterable[UUID]:
        """The events of the requests that were escalated to a person."""

    def queues_named(self, project_id: UUID, names: Collection[str]) -> Collection[UUID]: ...

    def owner_of_thread(self, project_id: UUID, graph: str, name: str) -> str | None: ...


_ownership: OwnershipLookup


def set_ownership(lookup: OwnershipLookup) -> None:
    global _ownership
    _ownership = lookup


def visible_to(actor: Actor, path: str = "", *, graph: str | None = None) -> Q:
    """A filter for events or, with a `path` such as `event__`, for rows that refer to an event.

    It also fits any row that has its own `owner`, `queue_id` and `graph_id`. If nothing is hidden
    from the actor, the filter is empty, and so is false.
    """
    if actor.is_key:
        return _for_a_key(actor, path, graph or f"{path}graph_id")
    if not actor.is_person or actor.can(Permission.AUDIT):
        return Q()
    closed = _ownership.queues_closed_to(actor)
    return ~Q((f"{path}queue_id__in", closed)) if closed else Q()


def events_visible_to(actor: Actor, path: str = "") -> Q:
    """Like `visible_to`, but a person also sees the requests that were escalated to them."""
    visible = visible_to(actor, path)
    if visible and actor.is_person:
        return visible | Q((f"{path}id__in", _ownership.escalated_to(actor)))
    return visible


def _for_a_key(actor: Actor, path: str, graph: str) -> Q:
    keys, queue = keys_of_agent(actor), f"{path}queue_id"
    own = Q((f"{path}owner__in", [*keys]))
    reach = own | Q((f"{graph}__in", actor.granted_graphs))
    if actor.can(Permission.DECIDE):
        closed = _ownership.queues_closed_to(actor)
        reach |= Q((f"{queue}__isnull", False)) & ~Q((f"{queue}__in", closed))
    if actor.can(Permission.READ_ALL):
        reach = Q()
    if actor.graphs:
        reach &= Q((f"{graph}__in", actor.graphs))
    if actor.queues:
        # A rule may move a request out of the queue that it was filed in, and its agent still needs
        # the answer.
        allowed = {*map(queue_key, actor.queues)}
        as_limited = [
            pk for pk, queues in keys.items() if queues and {*map(queue_key, queues)} <= allowed
        ]
        reach &= (
            Q((f"{queue}__in", _ownership.queues_named(actor.project_id, actor.queues)))
            | Q((f"{path}owner__in", as_limited))
            | (own & Q((queue, None)))
        )
    return reach


def can_read(actor: Actor, event: Event) -> bool:
    if actor.is_key and event.owner == actor.id:
        return True
    visible = events_visible_to(actor)
    return not visible or Event.objects.filter(visible, pk=event.pk).exists()


def can_change(actor: Actor, event: Event) -> bool:
    return can_read(as_a_writer(actor), event)


def as_a_writer(actor: Actor) -> Actor:
    """The actor without `read_all` and `decide`, which let a key see events but not change them."""
    return replace(actor, permissions=actor.permissions - _ONLY_FOR_READING)


def require_reader(actor: Actor, event: Event, what: str) -> None:
    if not can_read(actor, event):
        raise refusal(actor, what, event.graph_id, reading=True)


def require_writer(actor: Actor, event: Event, what: str) -> None:
    if not can_change(actor, event):
        raise refusal(actor, what, event.graph_id, reading=False)


def require_whole_project(actor: Actor, what: str) -> None:
    """Guards figures that are computed from a whole project, and not for each agent or queue."""
    if not visible_to(actor):
        return
    if not actor.is_key:
        raise Forbidden(f"{what} cover queues that you do not review. Ask an admin or an auditor.")
    raise Forbidden(
        f"{what} cover the whole project, so they need a key that has `read_all` and no limits. "
        f"An admin can add that scope: {_grantkey(actor, '--read-all')}"
    )


def refusal(actor: Actor, what: str, graph: str | None, *, reading: bool) -> Forbidden:
    """An error that says why the actor has no access, and how to get it."""
    if not actor.is_key:
        return Forbidden(
            f"This {what} is in a queue that names its reviewers, and you are not one of them. "
            "An admin can add you to the queue."
        )
    if actor.graphs and graph not in actor.graphs:
        return Forbidden(f"This key is limited to the graphs {sorted(actor.graphs)}.")
    limit = f", or is outside the queues {sorted(actor.queues)}" if actor.queues else ""
    detail = f"This {what} belongs to another agent than {actor.name!r}{limit}."
    if graph is not None and graph not in actor.granted_graphs:
        return Forbidden(f"{detail} {how_to_give_access(actor, graph)}")
    if reading and not actor.can(Permission.READ_ALL):
        cure = f"An admin can let this key read the whole project: {_grantkey(actor, '--read-all')}"
        return Forbidden(f"{detail} {cure}")
    return Forbidden(f"{detail} Use a key of that agent's name, or an admin's token.")


def how_to_give_access(actor: Actor, graph: str) -> str:
    return f"An admin can give this key graph access: {_grantkey(actor, '--graphs', graph)}"


def _grantkey(actor: Actor, *flags: str) -> str:
    return shlex.join(["feedback-desk", "grantkey", actor.name, *flags])


def owner_of_work(actor: Actor, graph: str | None, thread: str | None) -> str:
    """What a runner or the desk's worker records on an agent's thread belongs to that agent."""
    if graph is None or thread is None or not actor.works_for_others_on(graph):
        return actor.id
    return _ownership.owner_of_thread(actor.project_id, graph, thread) or actor.id
