"""SQLite finds a few rows of a large project through the index that is made for them."""

from tests.support.desk import Desk

PLANS = """
from uuid import uuid4
from feedback.records.models import Event
from feedback.records.threads import on_thread
from reviews.models import Delivery, Request

events = Event.objects.filter(project__in=[uuid4()]).select_related("project").order_by("-position")
for lookup in ("thread_id", "run_id", "subject_id", "correlation_id"):
    print(events.filter(**{lookup: "x"})[:26].explain())
print(events.filter(status__in=["handled", "rejected"], position__range=(1, 9))[:51].explain())
project = uuid4()
on_it = Event.objects.filter(on_thread(project, "x"), project=project)
print(on_it.filter(position__gt=0).order_by("position")[:201].explain())
flagged = Delivery.objects.flagged().values("request")
print(Request.objects.filter(project=uuid4(), pk__in=flagged).explain())
print(flagged.filter(project=uuid4()).explain())
"""


def test_no_lookup_reads_all_of_a_project(template_on, tmp_path):
    with Desk(template_on("sqlite"), tmp_path) as desk:
        plans = desk.command("shell", "--verbosity=0", "--command", PLANS).stdout

    for index in ("thread_id", "run_id", "subject_id", "correlation", "status"):
        assert f"INDEX event_{index} " in plans
    assert "(project_id=?)" not in plans
    assert "(project_id=? AND position>?)" not in plans
    assert plans.count("INDEX delivery_lost ") == 2
