"""A project's salt. It is kept in the database, so a new secret key changes no digest."""

import secrets
from uuid import UUID

from django.db.models import QuerySet

from feedback.db.statements import ID, prepared
from feedback.db.transactions import atomic_write
from feedback.records.models import Salt


def salt_of(project_id: UUID) -> bytes:
    """Made on its first use."""
    if not (stored := _stored(project_id)):
        with atomic_write():
            new = Salt(project_id=project_id, value=secrets.token_hex(32))
            Salt.objects.bulk_create([new], ignore_conflicts=True)
            stored = _stored(project_id)
    return bytes.fromhex(*stored)


@prepared(ID)
def _stored(project_id: UUID) -> QuerySet[Salt, str]:
    return Salt.objects.filter(pk=project_id).values_list("value", flat=True)
