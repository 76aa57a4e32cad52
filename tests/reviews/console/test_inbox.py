import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reviews.console import inbox
from tests.reviews.console.scenes import OUTCOMES, PausedThread
from tests.support import samples
from tests.support.visitors import Visitor


def titles(page):
    return re.findall(r'row-title clip"><bdi>(.*?)</bdi>', page.html)


def test_a_new_inbox_shows_the_code_that_fills_it(project, kim):
    page = kim.open("/")
    assert f"createkey --name my-agent --project {project.row.slug})" in page.text
    assert 'agent = supervise(graph, name="refunds")' in page.text
    assert f"feedback-desk serve --graph {project.row.slug}/refunds=app:agent" in page.text
    project.reviewer.decide(project.agent.file())
    assert "All clear" in kim.open("/").text


def test_open_requests_come_by_priority_and_then_oldest_first(project, kim):
    for title, priority in [("a", "low"), ("b", "normal"), ("c", "urgent"), ("d", "normal")]:
        project.agent.file(title=title, priority=priority)
    page = kim.open("/")
    assert titles(page) == ["c", "b", "d", "a"]
    assert "<title>(4) Inbox" in page.html


def test_a_row_gives_a_glimpse_and_the_deadline(project, kim):
    project.agent.file(samples.approval(), expires_in=3 * 86400 + 3600)
    text = kim.open("/").text
    assert "refund order A-1 amount 80" in text
    assert "due in 3d" in text


def test_mine_holds_only_what_awaits_me(project, kim):
    project.admin.ok("PUT", "/queues/theirs", {"reviewers": [project.email("lee")]})
    project.admin.ok("PUT", "/queues/two", {"approvals_required": 2, "exclude_requester": True})
    project.agent.file(title="theirs", queue="theirs")
    project.agent.file(title="my own", queue="two", requested_by=project.email("kim").upper())
    project.agent.file(title="my own, allowed", requested_by=project.email("kim"))
    project.agent.file(title="needs me", queue="two")
    kim.press(kim.open(project.agent.file(title="voted", queue="two")))
    assert titles(kim.open("/", view="mine")) == ["my own, allowed", "needs me"]
    assert set(titles(kim.open("/"))) == {"my own", "my own, allowed", "needs me", "voted"}


def test_decided_requests_come_latest_first(project, kim):
    first, second = project.agent.file(title="first"), project.agent.file(title="second")
    project.reviewer.decide(second, "reject")
    project.reviewer.decide(first)
    assert titles(kim.open("/", view="decided")) == ["first", "second"]


@pytest.mark.parametrize("label", OUTCOMES)
def test_only_a_delivery_that_worked_looks_like_one(project, kim, label):
    thread = PausedThread(project.agent)
    project.reviewer.decide(thread.request)
    thread.deliver(**OUTCOMES[label])
    for page in (kim.open("/", view="decided"), kim.open(thread.request)):
        assert bool(re.search(r'class="[^"]*\bgood\b', page.html)) == (label == "Finished")
    assert label in kim.open("/", view="decided").text
    is_flagged = label not in {"Finished", "Run failed", "Question changed"}
    assert len(titles(kim.open("/", view="attention"))) == is_flagged


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": "LAMP"}, ["Lamp"]),
        ({"q": 'said "no" rug'}, ["Rug"]),
        ({"q": "t-42"}, ["Rug"]),
        ({"q": "100%"}, []),
        ({"queue": "large"}, ["Lamp"]),
        ({"priority": "high"}, ["Rug"]),
        ({"graph": "support"}, ["Rug"]),
        ({"queue": "large", "priority": "high"}, []),
    ],
)
def test_search_and_filters_are_in_the_url(project, kim, query, found):
    project.agent.file(title="Lamp", queue="large")
    context = {"graph_id": "support", "thread_id": "t-42"}
    project.agent.file('She said "no"', title="Rug", priority="high", execution_context=context)
    assert titles(kim.open("/", **query)) == found


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"queue": "large"}, "All clear No agent is waiting for an answer in large"),
        ({"queue": "large", "view": "mine"}, "All clear No agent is waiting for you in large"),
        ({"queue": "larg"}, "Nothing matches"),
        ({"queue": "large", "q": "lamp"}, "Nothing matches"),
        ({"queue": "large", "view": "attention"}, "Nothing matches"),
    ],
)
def test_only_a_whole_queue_that_exists_is_called_clear(project, kim, query, said):
    project.agent.file(title="In another queue")
    project.reviewer.decide(project.agent.file(queue="large"))
    assert said in kim.open("/", **query).text


@pytest.mark.storage
@pytest.mark.parametrize("name", ["view", "q", "queue", "priority", "graph", "page", "after"])
def test_nonsense_in_the_url_is_harmless(project, kim, name):
    request = project.agent.file()
    for value in ("\0", "-1", "9" * 5000, "a " * 3000, "<b>"):
        for page in (kim.open("/", **{name: value}), kim.open(request, **{name: value})):
            assert page.status == 200
            assert "<b>" not in page.html


def test_pages_keep_their_filters(project, kim, monkeypatch):
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    for title in ("lamp 1", "rug", "lamp 2", "lamp 3"):
        project.agent.file(title=title)
    assert "?q=lamp&page=2" in kim.open("/", q="lamp").links
    assert titles(kim.open("/", q="lamp", page=2)) == ["lamp 3"]


@pytest.mark.parametrize("view", ["open", "decided"])
def test_more_rows_take_no_more_queries(project, kim, view):
    def queries_after_adding(count):
        for _ in range(count):
            project.agent.file()
            project.reviewer.decide(PausedThread(project.agent).request)
        kim.open("/")
        with CaptureQueriesContext(connection) as captured:
            kim.open("/", view=view)
        return len(captured)

    assert queries_after_adding(1) == queries_after_adding(4)


def test_another_projects_request_is_not_found(project, other_project, kim):
    theirs = other_project.agent.file(title="Theirs")
    assert titles(kim.open("/")) == []
    assert "Theirs" not in kim.open("/", after=theirs["id"]).text
    assert kim.open(theirs).status == 404
    assert kim.open("/", project=other_project.row.slug).status == 404
    for action in ("", "cancel/", "retry/", "dismiss/", "ask-again/"):
        url = f"/requests/{theirs['id']}/{action}"
        assert kim.post(url, decision="reject", digest=theirs["digest"]).status == 404


def test_a_member_of_two_projects_switches_or_follows_a_link(project, other_project, kim):
    other_project.email = project.email
    other_project.member("kim", "auditor")
    ours, _ = project.agent.file(title="Ours"), other_project.agent.file(title="Theirs")
    assert f"/?project={other_project.row.slug}" in kim.open("/").links
    kim.open("/", project=other_project.row.slug)
    assert titles(kim.open("/")) == ["Theirs"]
    assert "Reject r" in kim.open(ours).buttons
    assert titles(kim.open("/")) == ["Ours"]


def test_only_the_demo_starts_more_requests(project, kim, auditor, settings, monkeypatch):
    started = []
    monkeypatch.setattr("reviews.demo.setup.start_more", lambda: started.append(True))
    assert "Start more requests" not in kim.open("/").buttons
    assert kim.post("/demo/more/").status == 404
    settings.IS_DEMO = True
    assert "Start more requests" in kim.open("/").buttons
    assert kim.open("/demo/more/").status == 405
    assert auditor.post("/demo/more/").status == 403
    assert Visitor().post("/demo/more/").url.startswith("/sign-in/")
    assert not started
    assert kim.post("/demo/more/").url == "/"
    assert started


def test_a_row_shows_the_arguments_that_an_edit_proposes(project, kim):
    project.admin.ok("PUT", "/queues/default", {"approvals_required": 2})
    request = project.agent.file({"type": "desk_approval", "action": "pay", "args": {"amount": 75}})

    project.reviewer.decide(request, "edit", value={"amount": 8000})

    assert "amount 8000" in kim.open("/").text
