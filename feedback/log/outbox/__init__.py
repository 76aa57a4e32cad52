"""The outbox: rows are the truth, and Celery's messages only say that it is time to look."""

from feedback.contracts import GiveUp, NotYet, TryLater
from feedback.log.outbox.queueing import (
    RUN_TASK,
    enqueue,
    enqueue_all,
    lane_of,
    news,
    retry,
    retry_all,
)
from feedback.log.outbox.running import (
    THREADS_PER_LANE,
    NextRound,
    job_group,
    ready,
    run,
    run_lane,
    sweep,
    threads_needed,
)

__all__ = [
    "RUN_TASK",
    "THREADS_PER_LANE",
    "GiveUp",
    "NextRound",
    "NotYet",
    "TryLater",
    "enqueue",
    "enqueue_all",
    "job_group",
    "lane_of",
    "news",
    "ready",
    "retry",
    "retry_all",
    "run",
    "run_lane",
    "sweep",
    "threads_needed",
]
