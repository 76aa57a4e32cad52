"""A request that the agent replaced, and the one that took its place."""

import re

import pytest

from tests.reviews.console.scenes import PausedThread, question

both_ways = pytest.mark.parametrize(
    "anew",
    [question(fingerprint="v1:changed"), question("second")],
    ids=["superseded", "withdrawn"],
)


def linked(visitor, request):
    return re.findall(r'class="request-link" href="/requests/(.*?)/', visitor.open(request).html)


@both_ways
def test_each_links_to_the_other(project, kim, anew):
    thread = PausedThread(project.agent)
    PausedThread(project.agent, graph=thread.graph)
    (new,) = thread.report(pauses=[anew])
    assert linked(kim, thread.request) == [new["id"]]
    assert linked(kim, new) == [thread.request["id"]]


def test_only_the_next_questions_replace_it_and_not_one_that_was_already_open(project, kim):
    thread = PausedThread(project.agent, *map(question, "ab"), checkpoint_id="1")
    old, beside = thread.requests
    thread.report(pauses=[question("b")], checkpoint_id="1")
    assert linked(kim, old) == []

    _, *new = thread.report(pauses=[*map(question, "bcd")], checkpoint_id="2")
    *_, later = thread.report(pauses=[*map(question, "bcde")], checkpoint_id="3")

    assert linked(kim, old) == [each["id"] for each in new]
    assert [linked(kim, each) for each in (*new, beside, later)] == [[old["id"]]] * 2 + [[]] * 2


def test_a_request_that_its_agent_cancelled_leads_to_the_threads_next(project, kim):
    place = {"execution_context": {"thread_id": "t"}}
    old = project.agent.file(**place)
    project.agent.ok("POST", f"/requests/{old['id']}/cancel", {})
    new, _ = project.agent.file(**place), project.agent.file(**place)
    assert (linked(kim, old), linked(kim, new)) == ([new["id"]], [old["id"]])


@both_ways
def test_neither_links_into_a_queue_that_the_viewer_cannot_see(project, kim, auditor, anew):
    project.admin.ok("PUT", "/queues/personnel", {"reviewers": [project.member("keeper").email]})
    thread = PausedThread(project.agent)
    (hidden,) = thread.report(pauses=[anew | {"queue": "personnel", "title": "Dismiss Sam"}])
    (last,) = thread.report(pauses=[question("last")])
    for request in (thread.request, last):
        assert linked(auditor, request) == [hidden["id"]]
        assert linked(kim, request) == []
        assert "Dismiss Sam" not in kim.open(request).text
