"""What a search of feedback looks in."""

from collections.abc import Iterator
from uuid import UUID

from django.db.models import Q, QuerySet

from feedback.client.search_text import text_of_event
from feedback.records.models import Event
from feedback.search.index import Corpus, Document
from feedback.search.queries import Search

#: The ids that are found through the text index, since an index for each would slow every write.
MINOR_IDS = (
    *("checkpoint_id", "task_id", "message_id"),
    *("tool_call_id", "generation_id", "interrupt_id"),
)


def document_of(event: Event) -> Document:
    text = text_of_event(event.payload, event.resolution, event.is_request)
    return Document(event.position, text, [*filter(None, (getattr(event, n) for n in MINOR_IDS))])


def _read(events: QuerySet[Event]) -> Iterator[Document]:
    columns = ("position", "payload", "resolution", "is_request", *MINOR_IDS)
    return map(document_of, events.only(*columns))


EVENTS = Corpus("feedback", "records.Event", _read)


def with_minor_id(project_id: UUID, identifier: str) -> Q:
    in_a_column = Q(*((name, identifier) for name in MINOR_IDS), _connector=Q.OR)
    return Search.for_id(EVENTS, project_id, identifier).indexed() & in_a_column
