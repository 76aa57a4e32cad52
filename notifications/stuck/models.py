from django.db import models

from feedback.log.models import Project
from reviews.models import Delivery


class Alerted(models.Model):
    """The latest alert that covered a delivery. It is no part of the record."""

    delivery = models.OneToOneField(Delivery, models.CASCADE, primary_key=True)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    alert_id = models.UUIDField(db_index=True)
    alerted_at = models.DateTimeField(db_index=True)
    times = models.PositiveIntegerField()
    #: No alert covers the delivery before this time, even if it is stuck anew.
    quiet_until = models.DateTimeField()
