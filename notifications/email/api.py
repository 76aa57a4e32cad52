from django.http import HttpResponse
from ninja import Router

from feedback.access.api import ApiRequest, needs, reply
from feedback.client.wire.base import Wire
from feedback.domain.actors import Permission
from notifications.email.actions import choose_frequency
from notifications.email.models import Frequency
from notifications.email.queries import frequency_of, member_behind

router = Router(tags=["Notifications"])


class EmailPreference(Wire):
    frequency: Frequency


@router.get(
    "/email-preference", auth=needs(Permission.REVIEW, Permission.AUDIT), response=EmailPreference
)
def get_email_preference(request: ApiRequest) -> HttpResponse:
    """How often the token's owner is written to."""
    return reply(EmailPreference(frequency=frequency_of(member_behind(request.auth))))


@router.put(
    "/email-preference", auth=needs(Permission.REVIEW, Permission.AUDIT), response=EmailPreference
)
def save_email_preference(request: ApiRequest, body: EmailPreference) -> HttpResponse:
    """Choose how often the token's owner is written to."""
    choose_frequency(body.frequency, actor=request.auth)
    return reply(body)
