"""A caller is recognised before the project's lock, and may lose access while waiting for it."""

from collections.abc import Sequence
from uuid import UUID

from feedback.access.models import Key, Member
from feedback.access.queries import active_member, suspension_of
from feedback.client.errors import Forbidden, Unauthorized
from feedback.domain.actors import ROLE_PERMISSIONS, Actor, Permission, Role
from feedback.log.models import Entry
from feedback.log.writing import Log


def require_active_writer(log: Log, entries: Sequence[Entry]) -> None:
    """Runs under the lock, at the end of each transaction, which its refusal undoes."""
    if all(each.actor != log.actor.id for each in entries):
        return  # The desk added these, after the caller's own were checked.
    own = (each for each in entries if f"member:{each.about}" == log.actor.id)
    # Whoever steps down was checked just before they did.
    if not any(each.type == "member.changed" for each in own):
        require_active_actor(log.actor)


def require_active_actor(actor: Actor) -> None:
    """People, and keys that can decide. Agents' writes are spared the query."""
    kind, _, pk = actor.id.partition(":")
    if kind == "member":
        member = active_member(UUID(pk))
        if member is None or not actor.permissions <= ROLE_PERMISSIONS[Role(member.role)]:
            raise Forbidden("Your access to this project has just changed. Nothing was stored.")
        require_not_suspended(member)
    elif kind == "key" and actor.can(Permission.DECIDE):
        in_use = Key.objects.filter(pk=pk, revoked_at=None)
        if not in_use.exists():
            raise Forbidden("This key has just been revoked. Nothing was stored.")


def require_not_suspended(member: Member | None) -> None:
    """For whatever acts as a person without a session: a token, or a click in a chat."""
    if member and (reason := suspension_of(member.user_id)):
        raise Unauthorized(
            f"Your account is suspended, because {reason}. Sign in to the console, and then try "
            "again."
        )
