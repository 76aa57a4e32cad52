"""The graphs that this process's Celery worker resumes."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from django.conf import settings

from feedback.client.errors import Misconfigured
from feedback.client.resuming import Resumer, Spec, open_graph
from feedback.client.xai import shipping
from feedback.log.actions import ensure_project
from feedback.log.models import DEFAULT_PROJECT
from feedback.log.transactions import borrowed_connection
from reviews.resume.claims import forget_resumer, note_resumer
from reviews.resume.local import LocalDesk, LocalResumer
from reviews.resume.wakeups import graph_channel


@dataclass(frozen=True)
class _Loaded:
    desk: LocalDesk
    resumer: Resumer


_loaded: dict[str, _Loaded] = {}
_slots = threading.Semaphore(settings.RESUME_THREADS)


def resume_on(channel: str) -> None:
    """Work through what a graph has waiting, unless graphs have all of their threads already."""
    if not _slots.acquire(blocking=False):
        return
    try:
        while (graph := _loaded.get(channel)) and graph.resumer.take_one():
            pass
    finally:
        _slots.release()


class WorkerGraphs:
    """Opens each graph once, as the worker starts: LangGraph takes seconds to import."""

    def __init__(self, specs: Sequence[str], worker_name: str) -> None:
        self._open = ExitStack()
        for spec in map(Spec.parse, specs):
            project = ensure_project(spec.project or DEFAULT_PROJECT)
            channel = graph_channel(project.id, spec.name)
            if channel in _loaded:
                raise Misconfigured(f"--graph names {spec.name!r} twice.")
            desk = LocalDesk(project.id)
            target = self._open.enter_context(open_graph(spec))
            _loaded[channel] = _Loaded(desk, LocalResumer(desk, target, name=worker_name))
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
        deadline = time.monotonic() + grace_seconds
        slots = range(settings.RESUME_THREADS)
        if all(_slots.acquire(timeout=max(deadline - time.monotonic(), 0)) for _ in slots):
            self._open.close()
        shipping.flush(graph.desk for graph in closing)
