"""Waking those who wait for a project's next entry."""

from collections.abc import Sequence
from uuid import UUID

from feedback.log.models import Entry
from feedback.log.writing import Log
from feedback.work.live import announce


def log_group(project_id: UUID) -> str:
    return f"log.{project_id.hex}"


def announce_entries(log: Log, _: Sequence[Entry]) -> None:
    """One empty message for the whole transaction. Listeners read the entries for themselves."""
    announce(log_group(log.actor.project_id))
