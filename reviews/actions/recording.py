from typing import Any

from feedback.log.writing import Log
from reviews.models import Request


def record(log: Log, entry_type: str, request: Request, **columns: Any) -> None:
    """Change columns of a request, with an entry whose facts are their new values."""
    for name, value in columns.items():
        setattr(request, name, value)
    request.save(update_fields=columns)
    log.append(entry_type, about=request.event_id, facts={"request_id": request.id, **columns})
