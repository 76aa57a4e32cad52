"""What `doctor` asks of LangGraph Servers."""

from collections.abc import Iterator

from feedback.client.errors import Misconfigured
from feedback.domain.findings import Finding, fault, ok, warning
from reviews.delivery.langgraph_server.keys import key_of
from reviews.delivery.langgraph_server.models import Server


def keys() -> Iterator[Finding]:
    for server in Server.objects.stored().select_related("project").order_by("name"):
        yield _finding(server, f"{server.name!r} in {server.project}")


def _finding(server: Server, name: str) -> Finding:
    try:
        key_of(server)
    except Misconfigured:
        cure = "Set FEEDBACK_SECRET_KEY to the one that it was stored under, or enter it again."
        return fault(f"The key of {name} cannot be opened.", cure)
    if server.problem:
        return warning(f"The last scan of {name} failed.", "The console says why, under Graphs.")
    return ok(f"{name} has no problem on record.")
