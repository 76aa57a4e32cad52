"""Says whose each event and run is, and grants each key what it has been using.

It changes rows alone, since PostgreSQL cannot alter a table that has pending constraint checks.
"""

from collections import defaultdict
from itertools import batched
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from feedback.client.documents import compact
from feedback.log.chain import Sealed, entry_hash


def name_owners(apps: Any, editor: Any) -> None:
    def rows(label: str) -> Any:
        return apps.get_model(label).objects.using(editor.connection.alias)

    def first(label: str, column: str, **same: str) -> Subquery:
        lookups = {theirs: OuterRef(ours) for theirs, ours in same.items()}
        return Subquery(rows(label).filter(**lookups).values(column)[:1])

    rows("records.Event").update(
        owner=Coalesce(
            first("reviews.Request", "owner", event="pk"),
            first("log.Entry", "actor", project="project", position="position"),
        ),
        queue_id=first("reviews.Request", "queue", event="pk"),
    )
    _index_citations(rows("records.Event"))
    rows("provenance.Run").update(
        owner=Coalesce(
            first("reviews.Thread", "owner", project="project", name="thread_id", graph="graph_id"),
            first("records.Event", "owner", project="project", run_id="run_id"),
            first("records.Event", "owner", project="project", cited_run_id="run_id"),
            Value(""),
        )
    )
    for project in rows("log.Project"):
        grant_keys(rows, project)
        _count_again(rows, project)


def _index_citations(events: Any) -> None:
    citing = events.filter(provenance__contains="run_id").only("provenance")
    for some in batched(citing.iterator(), 500):
        for event in some:
            event.cited_run_id = event.provenance.get("run_id")
        events.bulk_update(some, ["cited_run_id"])


def grant_keys(rows: Any, project: Any) -> None:
    used = _graphs_used(rows, project)
    for key in rows("access.Key").filter(project=project, member=None, revoked_at=None):
        scopes, graphs = set(key.scopes), used.get(f"key:{key.id}")
        # A key that may write to its queues is an agent's, though it has not begun.
        is_an_agent = graphs is not None or (key.queues and "write" in scopes)
        if not is_an_agent and not key.graphs and "read" in scopes:
            scopes.add("read_all")
        granted = {*key.graphs} if graphs is None else graphs - {None}
        if key.graphs:
            granted &= {*key.graphs}
        if granted or scopes != {*key.scopes}:
            key.scopes, key.granted_graphs = sorted(scopes), sorted(granted)
            key.save(update_fields=("scopes", "granted_graphs"))
            _log_change(rows, project, key)


def _graphs_used(rows: Any, project: Any) -> dict[str, set[str | None]]:
    """By actor. Work that names no graph counts as None."""
    entries = rows("log.Entry").filter(project=project, actor__startswith="key:")
    graph = rows("records.Event").filter(pk=OuterRef("about")).values("graph_id")
    work = entries.filter(type__in=("feedback.received", "delivery.finished"))
    posted = rows("learning.Signal").filter(project=project, request_id=None)
    used = defaultdict(set)
    for pairs in (
        work.annotate(graph=Subquery(graph)).values_list("actor", "graph"),
        posted.filter(is_erased=False).values_list("event__owner", "producer"),
        rows("reviews.Thread").filter(project=project).values_list("owner", "graph"),
    ):
        for actor, name in pairs.distinct():
            used[actor].add(name)
    return used


def _log_change(rows: Any, project: Any, key: Any) -> None:
    head = rows("log.Head").select_for_update().get(project=project)
    sealed = Sealed.of({"scopes": key.scopes, "granted_graphs": key.granted_graphs})
    entry = rows("log.Entry").model(
        project=project,
        position=head.position + 1,
        type="key.changed",
        version=1,
        occurred_at=timezone.now(),
        actor="system",
        via="command",
        about=key.id,
        facts=compact({"id": str(key.id)}),
        content_digest=sealed.digest,
    )
    entry.hash = entry_hash(entry, head.hash)
    rows("log.Entry").bulk_create([entry])
    rows("log.Content").create(entry=entry, salt=sealed.salt, body=sealed.body)
    rows("log.Head").filter(project=project).update(position=entry.position, hash=entry.hash)


def _count_again(rows: Any, project: Any) -> None:
    """Tallies are now kept by owner and queue. A worker builds them, as `rebuild` would."""
    if not rows("learning.Tally").filter(project=project).exists():
        return
    generation, _ = rows("learning.Generation").get_or_create(project=project)
    generation.building, generation.position = (generation.building or generation.shown) + 1, 0
    generation.save()
    job = {"kind": "learning.rebuild", "about": project.id, "position": 0}
    rows("log.Job").create(project=project, due_at=timezone.now(), **job)


class Migration(migrations.Migration):
    dependencies = (
        ("access", "0004_granted_graphs"),
        ("learning", "0002_tally_owner"),
        ("log", "0002_append_only"),
        ("provenance", "0002_run_owner"),
        ("records", "0002_event_owner"),
        ("reviews", "0005_resumer_owners"),
    )

    operations = (migrations.RunPython(name_owners),)
