"""Changes to a person's account that reach into each of their projects."""

from feedback.access.accounts.passwords import set_password
from feedback.access.actions.keys import revoke
from feedback.access.actions.members import end_links_shown_to, link_slack
from feedback.access.models import Member, User
from feedback.domain.actors import Actor
from feedback.log.writing import writing


def lock_account(user: User) -> None:
    """End every way in that an intruder could have made: with a session, they can make them all."""
    set_password(user, None)
    for member in Member.objects.filter(user=user):
        operator = Actor.operator(member.project_id)
        with writing(operator) as log:
            for token in member.key_set.filter(revoked_at=None):
                revoke(log, token)
            end_links_shown_to(member)
            log.append("member.locked", about=member.id, facts={"id": member.id})
        link_slack(member.id, None, actor=operator)
