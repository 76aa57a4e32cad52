import logging

from celery import shared_task

from feedback.db.transactions import borrowed_connection
from feedback.log import draining, outbox, registry

logger = logging.getLogger(__name__)

SWEEP_TASK = "desk.sweep"


@shared_task(name=outbox.RUN_TASK)  # type: ignore[untyped-decorator]
def run_jobs(lane: str) -> None:
    with draining.under_way(), borrowed_connection():
        outbox.run_lane(lane)


@shared_task(name=SWEEP_TASK)  # type: ignore[untyped-decorator]
def sweep() -> None:
    for part in registry.sweeps:
        try:
            with borrowed_connection():
                part()
        except Exception:
            logger.exception("A sweep failed; the others go on")
