"""Giving a key a new secret. It stays the same actor, so its requests and threads stay its own."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet

from feedback.access.actions.keys import managed_key
from feedback.access.models import Key, OldSecret
from feedback.access.secrets import KEY_PREFIX, TOKEN_PREFIX, hash_secret, new_secret, prefix_of
from feedback.client.errors import Conflict, Forbidden, Invalid
from feedback.domain.actors import OPERATOR, Actor
from feedback.log.writing import writing

USUAL_OVERLAP = timedelta(days=1)
LONGEST_OVERLAP = timedelta(days=30)


def rotate_key(
    key_id: UUID, *, overlap: timedelta = USUAL_OVERLAP, actor: Actor
) -> tuple[Key, str]:
    """The key and its new secret. None of its earlier secrets works for longer than `overlap`."""
    if not timedelta() <= overlap <= LONGEST_OVERLAP:
        raise Invalid.field("overlap", f"must be from 0 to {LONGEST_OVERLAP.days} days")
    with writing(actor) as log:
        key = _rotatable(key_id, actor)
        secret, ends_at = new_secret(TOKEN_PREFIX if key.member else KEY_PREFIX), log.now + overlap
        key.old_secrets.create(secret_hash=key.secret_hash, prefix=key.prefix, ends_at=ends_at)
        key.old_secrets.filter(ends_at__gt=ends_at).update(ends_at=ends_at)
        _end(key.old_secrets.filter(ends_at__lte=log.now))
        key.secret_hash, key.prefix = hash_secret(secret), prefix_of(secret)
        key.save(update_fields=("secret_hash", "prefix"))
        facts = {"id": key.id, "overlap_ends_at": ends_at}
        log.append("key.rotated", about=key.id, facts=facts, content={"prefix": key.prefix})
    return key, secret


def end_overlap(key_id: UUID, *, actor: Actor) -> Key:
    """Leave a key with only its newest secret."""
    with writing(actor) as log:
        key = managed_key(key_id, actor=actor)
        if _end(key.old_secrets.filter(ends_at__gt=log.now)):
            log.append("key.overlap_ended", about=key.id, facts={"id": key.id})
    return key


def _end(secrets: QuerySet[OldSecret]) -> int:
    """Their hashes stay, as an agent may have spooled under them.

    They end in the past, so that they do not work on a host whose clock is behind.
    """
    return secrets.update(ends_at=datetime.fromtimestamp(0, UTC))


def _rotatable(key_id: UUID, actor: Actor) -> Key:
    key = managed_key(key_id, actor=actor)
    if key.member is not None and actor.id not in {key.member.actor_id, OPERATOR}:
        raise Forbidden("A personal token can be rotated only by its owner.")
    if key.revoked_at is not None:
        raise Conflict("This key is revoked, so it cannot be rotated. Make a new one.")
    return key
