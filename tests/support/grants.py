"""Asking for tool calls on one thread, and giving grants for them."""

from tests.support.samples import REFUND, approval
from tests.support.team import when

HOUR = 3600
UP_TO_80 = when("args.amount", "lte", 80)


def any_value(name):
    return {"path": f"args.{name}", "operator": "any"}


def ask(project, args=REFUND, *, prompt=None, by=None, thread="t1", graph="shop", **fields):
    context = {"graph_id": graph, "thread_id": thread}
    return (by or project.agent).file(prompt or approval(args), execution_context=context, **fields)


def give(project, *conditions, by=None, request=None, **terms):
    """Approve a request and allow the like. Returns the grant."""
    request = request or ask(project)
    (by or project.reviewer).decide(request, grant={"conditions": conditions, **terms})
    (grant,) = listed(project.admin, request_id=request["id"], include_ended=True)
    return grant


def listed(api, **filters):
    return api.ok("GET", "/grants", params=filters)["items"]


def state_of(project, grant):
    return project.admin.ok("GET", f"/grants/{grant['id']}")["state"]


def passes(project, *args, **fields):
    return ask(project, *args, **fields)["state"] == "approved"
