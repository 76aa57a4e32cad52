"""Who hears when a request changes: its project's open pages, and calls that wait on it."""

import json
from collections.abc import Sequence
from uuid import UUID

from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.work.live import announce


def inbox_group(project_id: UUID) -> str:
    return f"inbox.{project_id}"


def request_group(request_id: UUID | str) -> str:
    return f"request.{request_id}"


def announce_request(project_id: UUID, request_id: UUID | str) -> None:
    announce(inbox_group(project_id), request_id=str(request_id))
    announce(request_group(request_id))


def announce_entries(log: Log, entries: Sequence[Entry]) -> None:
    ours = (entry for entry in entries if entry.type.startswith(("request.", "delivery.")))
    for request_id in {json.loads(entry.facts)["request_id"] for entry in ours}:
        announce_request(log.actor.project_id, request_id)
