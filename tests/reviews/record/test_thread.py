from urllib.parse import urljoin

import pytest
from django.urls import resolve, reverse
from hypothesis import example, given
from hypothesis import strategies as st

from reviews.console.record import story
from tests.audit.scene import record_run
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question
from tests.support.record import queries_for, submit, submit_many
from tests.support.samples import REFUND


def url(thread_id):
    return reverse("thread", args=[thread_id])


def test_the_story_is_told_in_order(project, kim):
    thread = PausedThread(project.agent)
    submit(
        project, thread_id=thread.name, category="timeout", payload={"error": "The bank is slow"}
    )
    project.reviewer.decide(thread.request, "edit", value=REFUND | {"amount": 6}, comment="Less")
    thread.deliver(question("next"), state="delivered", run="paused")
    submit(project, thread_id=thread.name, payload={"stars": 5})
    submit(project, thread_id="another", payload={"stars": "elsewhere"})
    project.reviewer.decide(project.agent.pending(thread.name)[0])
    thread.deliver(**OUTCOMES["Delivery failed"])
    text = kim.open(url(thread.name)).text
    for words in (
        *(f"{thread.graph} asked", "Refund A-1 (first)", "reported a failure", "The bank is slow"),
        *(f"{project.email('reviewer')} approved with edits via the API", "amount806", "Less"),
        *("delivered the answer", "stars 5", "approved via the API · Refund A-1 (next)"),
        *("failed to deliver the answer", "the bank is away"),
    ):
        _, found, text = text.partition(words)
        assert found, words
    assert "elsewhere" not in kim.open(url(thread.name)).text


def test_runs_stand_between_the_steps_and_a_failed_tool_is_not_told_as_a_success(project, kim):
    thread = PausedThread(project.agent)
    project.reviewer.decide(thread.request)
    record_run(project, "second", thread.name, continuation_of="first")
    thread.deliver(**OUTCOMES["Tool failed"])
    text = kim.open(url(thread.name)).text
    assert text.index("approved") < text.index("Resumed") < text.index("but what followed failed")


@pytest.mark.parametrize("thread_id", ["a/b//c/", "..", "50% ?#~2F", "line\nbreak", "طلب"])
def test_requests_and_events_link_to_a_thread_of_any_name(project, kim, thread_id):
    event = submit(project, thread_id=thread_id)
    request = project.agent.file(execution_context={"thread_id": thread_id})
    pages = [f"/feedback/{event['feedback_id']}/", f"/requests/{request['id']}/"]
    for page in pages:
        (link,) = (link for link in kim.open(page).links if link.startswith("/threads/"))
        assert set(pages) <= set(kim.open(link).links)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
@example(".")
@example("../x")
def test_any_text_survives_the_address(thread_id):
    path = url(thread_id)
    assert urljoin("http://desk/", path) == f"http://desk{path}"
    assert resolve(path).kwargs == {"thread_id": thread_id}


def test_slashes_can_be_typed_as_they_are(project, kim):
    submit(project, thread_id="shop/7")
    assert "Thread shop/7" in kim.open("/threads/shop/7/").text


def test_an_unknown_thread_and_another_projects_are_not_found(project, other_project, kim):
    submit(other_project, thread_id="theirs")
    for path in ("/threads/theirs/", "/threads/nobodys/", "/threads/~00/", "/threads/~FF/"):
        assert kim.open(path).status == 404
    assert kim.open("/threads/theirs/", cursor="x").status == 422


def test_a_long_story_goes_on_over_pages(project, kim, monkeypatch):
    monkeypatch.setattr(story, "EVENTS_PER_PAGE", 2)
    ids = submit_many(project, 3, execution_context={"thread_id": "t"})
    first = kim.open(url("t"))
    second = kim.open(next(link for link in first.links if "cursor=" in link))
    shown = [[each for each in ids if each in page.html] for page in (first, second)]
    assert shown == [ids[:2], ids[2:]]


def test_a_longer_story_costs_no_more_queries(project, kim):
    def go_on():
        submit(project, thread_id="t")
        project.reviewer.decide(project.agent.file(execution_context={"thread_id": "t"}))

    go_on()
    few = queries_for(kim, url("t"))
    for _ in range(4):
        go_on()
    assert len(queries_for(kim, url("t"))) == len(few)
