from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import Conflict
from feedback.learning.actions import retract_signal
from feedback.learning.queries.signals import find_signal


@require_POST
@members_only
def retract(visit: Visit, signal_id: UUID) -> HttpResponse:
    signal = find_signal(signal_id, actor=visit.actor)
    try:
        retract_signal(signal_id, actor=visit.actor)
    except Conflict as refusal:
        messages.error(visit, f"Nothing was retracted. {refusal.detail}")
    else:
        messages.success(visit, "The signal is retracted, and no longer counts.")
    return redirect("event", signal.event_id)
