"""Who may read an event and what follows from it: its request, entries, signals and provenance.

| Who | Reads |
|---|---|
| Admins, auditors, and the desk itself | Everything |
| A reviewer | Everything outside the queues that name other people |
| A key | Its agent's own work, and the graphs that it was granted |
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


def visible_to(actor: Actor, path: str = "", *, graph: str | None = None) -> Q:
    """A filter for events or, with a `path` such as `event__`, for rows that lead to one.

    It also fits any row that has an `owner`, a `queue_id` and a `graph_id` of its own. It is empty,
    and so false, for an actor from whom nothing is hidden.
    """
    if actor.is_key:
        return _for_a_key(actor, path, graph or f"{path}graph_id")
    if not actor.is_person or actor.can(Permission.AUDIT):
        return Q()
    closed = ownership().queues_closed_to(actor)
    return ~Q((f"{path}queue_id__in", closed)) if closed else Q()


def events_visible_to(actor: Actor, path: str = "") -> Q:
    """As `visible_to`, and also the requests that were escalated to a person."""
    visible = visible_to(actor, path)
    if visible and actor.is_person:
        return visible | Q((f"{path}id__in", ownership().escalated_to(actor)))
    return visible


def _for_a_key(actor: Actor, path: str, graph: str) -> Q:
    keys, queue = keys_of_agent(actor), f"{path}queue_id"
    own = Q((f"{path}owner__in", [*keys]))
    reach = own | Q((f"{graph}__in", actor.granted_graphs))
    if actor.can(Permission.DECIDE):
        closed = ownership().queues_closed_to(actor)
        reach |= Q((f"{queue}__isnull", False)) & ~Q((f"{queue}__in", closed))
    if actor.can(Permission.READ_ALL):
        reach = Q()
    if actor.graphs:
        reach &= Q((f"{graph}__in", actor.graphs))
    if actor.queues:
        # A rule may take a request out of the queue that it was filed in, and its agent still
        # needs the answer.
        allowed = {*map(queue_key, actor.queues)}
        as_limited = [
            pk for pk, queues in keys.items() if queues and {*map(queue_key, queues)} <= allowed
        ]
        reach &= (
            Q((f"{queue}__in", ownership().queues_named(actor.project_id, actor.queues)))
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
    """What a key sees only through `read_all` or `decide` is not its own to change."""
    return replace(actor, permissions=actor.permissions - _ONLY_FOR_READING)


def require_reader(actor: Actor, event: Event, what: str) -> None:
    if not can_read(actor, event):
        raise refusal(actor, what, event.graph_id, reading=True)


def require_writer(actor: Actor, event: Event, what: str) -> None:
    if not can_change(actor, event):
        raise refusal(actor, what, event.graph_id, reading=False)


def require_whole_project(actor: Actor, what: str) -> None:
    """For what is worked out from all of a project, and cannot be split by agent or queue."""
    if not visible_to(actor):
        return
    if not actor.is_key:
        raise Forbidden(f"{what} cover queues that you do not review. Ask an admin or an auditor.")
    raise Forbidden(
        f"{what} cover the whole project, so they need a key that has `read_all` and no limits. "
        f"An admin can add that scope: {_grant(actor, '--read-all')}"
    )


def refusal(actor: Actor, what: str, graph: str | None, *, reading: bool) -> Forbidden:
    """Says why something is out of an actor's reach, and what would bring it in."""
    if not actor.is_key:
        return Forbidden(
            f"This {what} is in a queue that names its reviewers, and you are not one of them. "
            "An admin can add you to the queue."
        )
    if actor.graphs and graph not in actor.graphs:
        return Forbidden(f"This key is limited to the graphs {sorted(actor.graphs)}.")
    limit = f", or is outside the queues {sorted(actor.queues)}" if actor.queues else ""
    said = f"This {what} belongs to another agent than {actor.name!r}{limit}."
    if graph is not None and graph not in actor.granted_graphs:
        return Forbidden(f"{said} {how_to_grant(actor, graph)}")
    if reading and not actor.can(Permission.READ_ALL):
        cure = f"An admin can let this key read the whole project: {_grant(actor, '--read-all')}"
        return Forbidden(f"{said} {cure}")
    return Forbidden(f"{said} Use a key of that agent's name, or an admin's token.")


def how_to_grant(actor: Actor, graph: str) -> str:
    return f"An admin can grant this key the graph: {_grant(actor, '--graphs', graph)}"


def _grant(actor: Actor, *flags: str) -> str:
    return shlex.join(["feedback-desk", "grantkey", actor.name, *flags])


def owner_of_work(actor: Actor, graph: str | None, thread: str | None) -> str:
    """What a runner or the desk's worker records on an agent's thread is that agent's."""
    if graph is None or thread is None or not actor.works_for_others_on(graph):
        return actor.id
    return ownership().owner_of_thread(actor.project_id, graph, thread) or actor.id


class OwnershipLookup(Protocol):
    """What only the part that has queues and threads can say about who sees what."""

    def queues_closed_to(self, actor: Actor) -> Collection[UUID]:
        """Those that name their reviewers, and not this actor."""

    def escalated_to(self, actor: Actor) -> Iterable[UUID]:
        """The events of the requests that were escalated to a person."""

    def queues_named(self, project_id: UUID, names: Collection[str]) -> Collection[UUID]: ...

    def owner_of_thread(self, project_id: UUID, graph: str, name: str) -> str | None: ...


_ownership: OwnershipLookup


def set_ownership(answers: OwnershipLookup) -> None:
    global _ownership
    _ownership = answers


def ownership() -> OwnershipLookup:
    return _ownership
