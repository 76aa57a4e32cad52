"""Every change to queues and requests. The console, the API and tasks all come through here."""

from reviews.actions.closing import cancel_request
from reviews.actions.deciding import decide
from reviews.actions.filing import file_request
from reviews.actions.queues import save_queue

__all__ = ["cancel_request", "decide", "file_request", "save_queue"]
