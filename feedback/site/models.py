from django.db import models

from feedback.work.models import Presence, PresenceQuerySet


class Scheduler(Presence):
    """A running Celery beat. Any number may run; only `doctor` and the metrics count them."""

    objects = PresenceQuerySet["Scheduler"].as_manager()

    class Meta:
        constraints = (models.UniqueConstraint("name", name="scheduler_name"),)
