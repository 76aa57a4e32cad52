"""Sending signals, and reading what comes of them."""

from datetime import timedelta
from itertools import count

from django.db.models.functions import Now
from django.utils import timezone

from feedback.work import outbox
from feedback.work.models import Job

OPENING = "I hope this email finds you well."
_drafts = count()


def signal(action="approve", **fields):
    body = {
        "action": action,
        "artifact_type": "email",
        "artifact_id": f"draft-{next(_drafts)}",
        "artifact_version": 1,
        "producer": "writer",
        "task_type": "follow-up",
    }
    if action == "edit":
        body["payload"] = edit("Your order ships on Monday.")
    return body | fields


def edit(rest, opening=OPENING):
    return {"original": f"{opening} {rest}", "corrected": rest}


def send(project, action="approve", **fields):
    return project.agent.ok("POST", "/signals", signal(action, **fields))


def ago(seconds):
    return (timezone.now() - timedelta(seconds=seconds)).isoformat()


def rule(project, name="r", **fields):
    body = {"threshold": 3, "window_seconds": 3600, "result_if_met": "blacklist"} | fields
    return project.admin.ok("PUT", f"/rules/{name}", body)


def listed(project, path, **params):
    return project.dashboard.ok("GET", path, params=params)["items"]


def insights(project, name, **params):
    return listed(project, f"/insights/{name}", **params)


def work(project, *, even_early=False):
    """Try each of a project's jobs that is due once, as a worker would."""
    jobs = Job.objects.filter(project=project.id, kind__regex=r"^(learning|projection)\.")
    if even_early:
        jobs.filter(state=Job.State.PENDING).update(due_at=Now())
    for job in jobs.order_by("position", "id"):
        outbox.run(job.id)
