"""Delivering answers, whatever the framework. Celery workers and runners both run this."""

from feedback.client.frameworks import open_graph
from feedback.client.resuming.leases import HeldLease
from feedback.client.resuming.resumer import Resumer
from feedback.client.resuming.specs import Spec
from feedback.client.resuming.targets import Resumable, Turn
from feedback.client.threads import HasThreads, HttpThreads, ThreadDesk

__all__ = [
    "HasThreads",
    "HeldLease",
    "HttpThreads",
    "Resumable",
    "Resumer",
    "Spec",
    "ThreadDesk",
    "Turn",
    "open_graph",
]
