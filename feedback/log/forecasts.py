"""What a change would hold up, found by making it and then taking it back."""

from collections.abc import Callable

from django.db import transaction

from feedback.domain.actors import Actor
from feedback.log import registry
from feedback.log.writing import locked


def forecast(change: Callable[[], object], *, actor: Actor) -> list[str]:
    """Sentences for whoever is about to make a change. It stores nothing, and raises as it would.

    Running the action itself means that a forecast cannot disagree with what then happens.
    """
    with locked(actor), transaction.atomic():
        reports = [watch(actor.project_id) for watch in registry.forecasters]
        change()
        sentences = [sentence for report in reports for sentence in report()]
        transaction.set_rollback(True)
    return sentences
