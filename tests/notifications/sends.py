"""Standing in for a worker, so that a test decides when each try happens."""

from django.db.models.functions import Now

from feedback.work import outbox
from feedback.work.models import Job


def work(project, *, even_early=False):
    """Do a project's notifications that are ready. `even_early` first ends every wait."""
    sends = Job.objects.filter(project=project.id).exclude(kind__startswith="request.")
    if even_early:
        sends.filter(state=Job.State.PENDING).update(due_at=Now())
    while job := outbox.ready().filter(pk__in=sends).order_by("id").first():
        outbox.run(job.id)


def failed_sends(api):
    return api.ok("GET", "/sends/failed")["items"]


def channel(api, name):
    return next(each for each in api.ok("GET", "/channels")["items"] if each["name"] == name)


def subscribe(api, receiver, *topics, name="crm"):
    """Returns the endpoint's secret."""
    body = {"url": receiver.url, "topics": list(topics or ["request.filed"])}
    return api.ok("PUT", f"/webhooks/{name}", body)["secret"]


def history(api, name="crm"):
    return api.ok("GET", f"/webhooks/{name}/sends")["items"]
