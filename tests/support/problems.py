"""Checks on the API's refusals."""

from feedback.log.models import Head


def problem(response, status, code=None):
    """The problem document in a response that must have this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["title"]
    assert document["detail"]
    if code is not None:
        assert document["type"] == f"urn:feedback-desk:problem:{code}"
    return document


def faulty_fields(response):
    return [fault["field"] for fault in problem(response, 422, "invalid")["errors"]]


def log_length(project):
    """Every write appends, so a length that stays the same means that nothing was stored."""
    return Head.objects.get(pk=project.id).position
