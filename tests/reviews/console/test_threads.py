from datetime import timedelta
from urllib.parse import urljoin

import pytest
from django.urls import resolve, reverse
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from reviews.console import threads
from tests.reviews.audit.scene import record_run
from tests.reviews.console.scenes import OUTCOMES, PausedThread, question
from tests.support.record import queries_for, submit, submit_many
from tests.support.samples import REFUND
from tests.support.visitors import Visitor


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
    assert_in_order(
        kim.open(url(thread.name)).text,
        *(f"{thread.graph} asked", "Refund A-1 (first)", "reported a failure", "The bank is slow"),
        *(f"{project.email('reviewer')} approved with edits via the API", "amount806", "Less"),
        *("delivered the answer", "stars 5", "approved via the API · Refund A-1 (next)"),
        *("failed to deliver the answer", "the bank is away"),
    )
    assert "elsewhere" not in kim.open(url(thread.name)).text


def assert_in_order(text, *phrases):
    for words in phrases:
        _, found, text = text.partition(words)
        assert found, words


@pytest.mark.storage
@pytest.mark.parametrize("clock", [0, -3600, 3600], ids=["right", "behind", "ahead"])
def test_a_delivery_comes_before_its_run_whatever_the_agents_clock_says(project, kim, clock):
    def record(run_id, **execution):
        started_at = (timezone.now() + timedelta(seconds=clock)).isoformat()
        record_run(project, run_id, thread.name, started_at=started_at, **execution)

    thread = PausedThread(project.agent, question(provenance={"run_id": "first"}))
    record("first")
    project.reviewer.decide(thread.request)
    thread.deliver(**OUTCOMES["Delivery failed"])
    project.admin.ok("POST", f"/deliveries/{thread.claimed['delivery']['id']}/retry")
    thread.claim()
    record("second", continuation_of="first")
    submit(project, thread_id=thread.name, category="timeout")
    thread.finish(question("next", provenance={"run_id": "second"}), **OUTCOMES["Tool failed"])
    project.reviewer.ok("POST", f"/requests/{thread.request['id']}/comments", {"text": "Hm"})
    assert_in_order(
        kim.open(url(thread.name)).text,
        *("Started", "asked", "approved", "failed to deliver", "retried the delivery"),
        *("delivered the answer", "Resumed", "reported a failure"),
        *("reported that what followed failed", "The bank said so.", "commented"),
    )


def test_the_story_says_who_moved_feedback_and_why(project, kim):
    ahead = (timezone.now() + timedelta(minutes=1)).isoformat()
    path = f"/feedback/{submit(project, thread_id='t', occurred_at=ahead)['feedback_id']}"
    Visitor(project.member("ada", "admin")).post(f"{path}/", status="acknowledged")
    submit(project, thread_id="t", payload={"stars": 5})
    project.admin.ok("POST", f"{path}/reject", {"reason": "Not ours"})
    assert_in_order(
        kim.open(url("t")).text,
        *("sent feedback", f"{project.email('ada')} acknowledged it · Rating", "stars 5"),
        *(f"{project.email('admin')} rejected it via the API · Rating", "Not ours"),
    )


def test_feedback_that_is_aimed_at_a_thread_links_to_its_story(project, kim):
    event = submit(project, target={"type": "thread", "id": "t"})
    links = kim.open(f"/feedback/{event['feedback_id']}/").links
    assert any(link.startswith(url("t")) for link in links)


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
    monkeypatch.setattr(threads, "EVENTS_PER_PAGE", 2)
    ids = submit_many(project, 3, execution_context={"thread_id": "t"})
    first = kim.open(url("t"))
    second = kim.open(next(link for link in first.links if "cursor=" in link))
    shown = [[each for each in ids if each in page.html] for page in (first, second)]
    assert shown == [ids[:2], ids[2:]]


def test_a_longer_story_costs_no_more_queries(project, kim):
    def go_on():
        moved = submit(project, thread_id="t")["feedback_id"]
        project.admin.ok("POST", f"/feedback/{moved}/acknowledge")
        project.reviewer.decide(project.agent.file(execution_context={"thread_id": "t"}))

    go_on()
    few = queries_for(kim, url("t"))
    for _ in range(4):
        go_on()
    assert len(queries_for(kim, url("t"))) == len(few)
