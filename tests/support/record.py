"""Feedback for the pages that read the record, and what those pages cost."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.samples import event

HOSTILE = '<script>alert(1)</script>"><img src=x onerror=alert(1)>{{ 7|add:7 }}\u202e'


def submit(project, *, thread_id=None, **fields):
    if thread_id is not None:
        fields["execution_context"] = {"thread_id": thread_id}
    return project.agent.ok("POST", "/feedback", event(**fields))


def submit_many(project, count, **fields):
    reply = project.agent.ok("POST", "/feedback/batch", {"items": [event(**fields)] * count})
    return [item["feedback_id"] for item in reply["items"]]


def queries_for(visitor, url):
    visitor.client.get(url)  # A first visit writes its project to the session.
    with CaptureQueriesContext(connection) as captured:
        assert visitor.client.get(url).status_code == 200
        return [query["sql"] for query in captured]


def assert_is_text(page):
    assert page.status == 200, page.url
    for markup in ("<script>alert", "<img src=x", "\u202e"):
        assert markup not in page.html, page.url
