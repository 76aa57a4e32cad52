"""Delivering answers, whatever the framework. Celery workers and runners both run this."""

from feedback.client.resuming.desk import HasThreads, HttpThreads, ThreadDesk
from feedback.client.resuming.leases import HeldLease
from feedback.client.resuming.resumer import Resumable, Resumer, Turn
from feedback.client.resuming.specs import Spec, open_graph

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
