"""Each task hands over to a thread of its own, so that a slow server holds none of Celery's.

The threads are bounded: a scan by its server's lease, and resumes by that server's slots.
"""

import logging
import threading
from uuid import UUID

from celery import shared_task
from django.db import connection
from django.utils.module_loading import import_string

from reviews.servers.wakeups import RESUME_TASK, SCAN_TASK

logger = logging.getLogger(__name__)


@shared_task(name=SCAN_TASK)  # type: ignore[untyped-decorator]
def scan_server(server_id: str) -> None:
    _aside("reviews.servers.scanning.scan", server_id)


@shared_task(name=RESUME_TASK)  # type: ignore[untyped-decorator]
def resume_server(server_id: str) -> None:
    _aside("reviews.servers.worker.resume_on", server_id)


def _aside(function: str, server_id: str) -> None:
    """Named by path, so that a desk without servers never imports the SDK."""

    def work() -> None:
        try:
            import_string(function)(UUID(server_id))
        except Exception:
            logger.exception("Work on a LangGraph Server failed; the sweep will take it up")
        finally:
            connection.close()

    threading.Thread(target=work, name="langgraph-server", daemon=True).start()
