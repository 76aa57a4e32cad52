from feedback.contracts import FeedbackHandlerResult
from tests.support.samples import event

SECRET = "sk-" + "a1B2" * 8


class Handler:
    def __init__(self, function):
        self.function, self.calls = function, []

    def handle(self, feedback, context):
        self.calls.append((feedback, context))
        return self.function(feedback, context)


def handles(feedback, context):
    return FeedbackHandlerResult(True, "Done.")


def looks(feedback, context):
    return FeedbackHandlerResult(False)


def fails(feedback, context):
    raise RuntimeError("The tracker is down.")


def route(project, *handlers, name="all", **conditions):
    return project.admin.ok("PUT", f"/routes/{name}", {"handlers": handlers, **conditions})


def submit(project, **fields):
    return project.agent.ok("POST", "/feedback", event(**fields))["feedback_id"]


def signal(action, **fields):
    artifact = {"artifact_type": "email", "artifact_id": "a", "artifact_version": "1"}
    return {"action": action, "producer": "writer", "task_type": "reply", **artifact, **fields}


def fetch(project, feedback_id):
    return project.admin.ok("GET", f"/feedback/{feedback_id}")


def handlings(project, feedback_id):
    """By handler."""
    items = project.admin.ok("GET", f"/feedback/{feedback_id}/handlers")["items"]
    by_handler = {item["handler"]: item for item in items}
    assert len(by_handler) == len(items)
    return by_handler
