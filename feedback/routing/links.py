from uuid import UUID

from django.conf import settings


def url_of(feedback_id: UUID, project: str) -> str:
    """An event's page, for a link from outside the console."""
    return f"{settings.PUBLIC_URL}/feedback/{feedback_id}/?project={project}"
