from django.db import models

from feedback.work.models import Presence, PresenceQuerySet


class Scheduler(Presence):
    """A Celery beat. Only `doctor` and the metrics ask: any number may run at once."""

    objects = PresenceQuerySet["Scheduler"].as_manager()

    class Meta:
        constraints = (models.UniqueConstraint("name", name="scheduler_name"),)
