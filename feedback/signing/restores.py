"""After a restore, what was signed since the backup must check, and a revoked key must not."""

from collections.abc import Iterator

from feedback.db.transactions import atomic_write
from feedback.log.restores import REPLACED, counted
from feedback.signing.keys import retire
from feedback.signing.models import SigningKey


def reapply_to_signing_keys() -> Iterator[str]:
    """A key only ever goes from current to retired to revoked, so each takes its later state."""
    changed = 0
    with atomic_write():
        for theirs in SigningKey.objects.using(REPLACED).order_by("created_at"):
            ours = SigningKey.objects.filter(pk=theirs.pk)
            if (known := ours.first()) is None:
                _add(theirs)
            elif theirs.revoked_at and not known.revoked_at:
                retire(ours)
                ours.update(revoked_at=theirs.revoked_at)
            elif known.is_current and not theirs.is_current:
                retire(ours)
            else:
                continue
            changed += 1
    yield from counted(changed, "Brought {} up to date.", "signing key")


def _add(key: SigningKey) -> None:
    """If the restored desk has made a key of its own meanwhile, the newer of the two signs."""
    current = SigningKey.objects.filter(is_current=True)
    if key.is_current:
        retire(current.filter(created_at__lte=key.created_at))
    if current.exists():
        key.is_current, key.sealed_private_key = False, ""
    SigningKey.objects.bulk_create([key])
