"""The handler `email`. It writes only to members, so a route cannot mail the record away."""

from uuid import UUID

from feedback.access.queries import active_members
from feedback.contracts import GiveUp, Notification
from feedback.outbound.mail import can_mail, hand_over
from feedback.routing.handlers import Offer
from notifications.email.composing import notification_mail
from notifications.handler import Notify


class EmailNotes:
    label = "email"
    topics = ()

    def send(self, notification: Notification) -> None:
        members = active_members().filter(project__slug=notification.project)
        member = members.filter(email=(notification.to or "").lower()).first()
        if member is None:
            raise GiveUp("That address is no active member's. Change the route, and dismiss this.")
        hand_over(notification_mail(notification, member))


def _check(project_id: UUID, address: str | None) -> None:
    if not can_mail():
        raise ValueError("needs email, which is not set up")
    if not active_members().filter(project=project_id, email=(address or "").lower()).exists():
        raise ValueError("must name a member of the project, as in email:kim@example.com")


OFFER = Offer(Notify(EmailNotes()), "Mails this member of the project.", "ADDRESS", _check)
