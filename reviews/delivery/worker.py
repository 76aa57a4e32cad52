"""The graphs that this process's Celery worker resumes."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from feedback.client.errors import Misconfigured
from feedback.client.frameworks import open_graph
from feedback.client.resuming.resumer import Resumer
from feedback.client.resuming.specs import Spec
from feedback.client.resuming.targets import Resumable
from feedback.client.spool import sender
from feedback.db.transactions import borrowed_connection
from feedback.log.actions import ensure_project
from feedback.log.models import DEFAULT_PROJECT, Project
from feedback.work import dispatcher
from reviews.delivery.claims import forget_resumer, note_resumer
from reviews.delivery.local import LocalDesk, LocalResumer
from reviews.delivery.wakeups import RESUMES, graph_channel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Loaded:
    desk: LocalDesk
    resumer: Resumer


_loaded: dict[str, _Loaded] = {}


def take_one(channel: str) -> bool:
    return (graph := _loaded.get(channel)) is not None and graph.resumer.take_one()


def _load(spec: Spec, target: Resumable, worker_name: str) -> None:
    slug = spec.project or DEFAULT_PROJECT
    is_new = spec.project is not None and not Project.objects.filter(slug=slug).exists()
    project = ensure_project(slug)
    if is_new:
        logger.warning(
            "--graph has made the project %r. Only an agent whose key is from "
            "`createkey --project %s` is resumed by it.",
            slug,
            slug,
        )
    channel, desk = graph_channel(project.id, spec.name), LocalDesk(project.id)
    if channel in _loaded:
        raise Misconfigured(f"--graph names {spec.name!r} twice.")
    _loaded[channel] = _Loaded(desk, LocalResumer(desk, target, name=worker_name))


class WorkerGraphs:
    """Opens each graph once, as the worker starts: LangGraph takes seconds to import."""

    def __init__(self, specs: Sequence[str], worker_name: str) -> None:
        parsed = [Spec.parse(text) for text in specs]
        with ExitStack() as opened:
            for spec in parsed:
                _load(spec, opened.enter_context(open_graph(spec)), worker_name)
            self._open = opened.pop_all()
        self.task_queues = list(_loaded)

    def heartbeat(self) -> None:
        for graph in list(_loaded.values()):
            note_resumer(graph.resumer.identity, actor=graph.desk.actor)

    def close(self, grace_seconds: float) -> None:
        """Take no more work, and let what is under way finish."""
        closing = [_loaded.pop(channel) for channel in self.task_queues]
        with borrowed_connection():
            for graph in closing:
                forget_resumer(graph.resumer.identity, actor=graph.desk.actor)
        if dispatcher.close_lane(RESUMES, "", seconds=grace_seconds):
            self._open.close()
        sender.flush(graph.desk for graph in closing)
