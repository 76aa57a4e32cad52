import re
from datetime import timedelta
from html import unescape

import pytest

from feedback.client.wire.events import ExecutionIds, FeedbackQuery
from feedback.records import queries
from feedback.records.models import Event
from reviews.console import browser
from tests.support.record import HOSTILE, assert_is_text, queries_for, submit, submit_many
from tests.support.samples import REFUND, approval
from tests.support.visitors import Visitor

pytestmark = pytest.mark.storage


def listed(page):
    assert page.status == 200
    return re.findall(r'id="row-([^"]+)"', page.html)


def every_page(visitor, **query):
    page = visitor.open("/feedback/", **query)
    yield page
    while following := re.search(r'rel="next" href="([^"]+)"', page.html):
        yield (page := visitor.open(f"/feedback/{unescape(following[1])}"))


def test_a_new_project_is_shown_the_code_that_fills_the_list(kim):
    assert "SyncFeedbackManager().submit(" in kim.open("/feedback/").text
    assert "Nothing matches" in kim.open("/feedback/", text="x").text


def test_each_field_of_the_query_filters_and_is_in_the_form(project, kim):
    own = ("source", "category", "feedback_type", "idempotency_key", "subject_id", "correlation_id")
    wanted = submit(
        project,
        target={"type": "a target_type", "id": "a target_id"},
        execution_context={name: f"a {name}" for name in ExecutionIds.model_fields},
        payload={"note": "just a text here"},
        **{name: f"a {name}" for name in own},
    )
    submit(project)
    for name in (*own, *ExecutionIds.model_fields, "target_type", "target_id", "text"):
        page = kim.open("/feedback/", **{name: f"a {name}"})
        assert listed(page) == [wanted["feedback_id"]], name
        assert f'value="a {name}"' in page.html
    in_form = set(re.findall(r'name="(\w+)"', page.html))
    assert in_form >= FeedbackQuery.model_fields.keys() - {"limit", "cursor"}


def test_several_statuses_in_either_order(project, kim):
    ids = submit_many(project, 3)
    project.agent.ok("POST", f"/feedback/{ids[0]}/acknowledge")
    project.agent.ok("POST", f"/feedback/{ids[1]}/reject")
    statuses = ["received", "acknowledged"]
    assert listed(kim.open("/feedback/", status=statuses)) == [ids[2], ids[0]]
    assert listed(kim.open("/feedback/", status=statuses, order="oldest")) == [ids[0], ids[2]]


@pytest.mark.parametrize("start", ["2026-03-02", "2026-03-02T00:00", "2026-03-02T09:00:00+09:00"])
def test_a_time_with_no_zone_is_in_utc(project, kim, start):
    times = ("2026-03-01T23:59:59Z", "2026-03-02T00:00:00Z", "2026-03-03T00:00:00Z")
    ids = [submit(project, occurred_at=at)["feedback_id"] for at in times]
    page = kim.open("/feedback/", occurred_after=start, occurred_before="2026-03-03")
    assert listed(page) == [ids[1]]
    assert 'value="2026-03-02T00:00"' in page.html


@pytest.mark.parametrize("order", ["newest", "oldest"])
@pytest.mark.parametrize("patience", [60, -1])
def test_pages_hold_each_match_once_even_if_searches_stop_short(
    project, kim, monkeypatch, order, patience
):
    monkeypatch.setattr(queries, "FIRST_STRETCH", 6)
    monkeypatch.setattr(browser, "PATIENCE_SECONDS", patience)
    wanted = submit_many(project, 5, category="rare")
    submit_many(project, 13)
    wanted += submit_many(project, 4, category="rare")
    pages = list(every_page(kim, category="rare", order=order, limit=3))
    found = [each for page in pages for each in listed(page)]
    assert found == (wanted if order == "oldest" else wanted[::-1])
    assert any("Nothing matches so far" in page.text for page in pages) == (patience < 0)


def test_a_time_range_is_found_without_searching_what_is_outside_it(project, kim, monkeypatch):
    monkeypatch.setattr(queries, "FIRST_STRETCH", 3)
    monkeypatch.setattr(browser, "PATIENCE_SECONDS", -1)
    monkeypatch.setattr(queries, "_CLOCK_SKEW", timedelta(0))
    submit_many(project, 10)
    wanted, later = submit_many(project, 2), submit_many(project, 10)
    start, end = (Event.objects.get(pk=ids[0]).created_at.isoformat() for ids in (wanted, later))
    (page,) = every_page(kim, created_after=start, created_before=end)
    assert listed(page) == wanted[::-1]
    ages = {"created_after": "0001-01-01", "created_before": "9999-12-31T23:59", "cursor": "9" * 18}
    assert listed(kim.open("/feedback/", **ages)) == later[:-4:-1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("status", "lost"),
        ("order", "best"),
        ("cursor", "-1"),
        ("limit", "0"),
        ("created_after", "yesterday"),
        ("created_before", "0001-01-01T00:00+09:00"),
        ("text", "a\0b"),
        ("thread_id", "t" * 256),
    ],
)
def test_a_bad_filter_is_named(kim, name, value):
    page = kim.open("/feedback/", **{name: value})
    assert page.status == 422
    assert f"These filters cannot be used. {name}" in page.text


def test_only_members_see_it_and_only_their_own_projects(project, other_project, kim):
    theirs = submit(other_project)["feedback_id"]
    assert listed(kim.open("/feedback/")) == []
    assert kim.open("/feedback/", project=other_project.row.slug).status == 404
    assert kim.open(f"/feedback/{theirs}/").status == 404
    assert Visitor().open("/feedback/").url.startswith("/sign-in/")


def test_hostile_text_stays_text(project, kim):
    names = dict.fromkeys(("source", "category", "feedback_type", "subject_id"), HOSTILE)
    made = submit(
        project,
        thread_id=HOSTILE,
        target={"type": HOSTILE, "id": HOSTILE, "metadata": {HOSTILE: 1}},
        payload={HOSTILE: HOSTILE, "original": HOSTILE, "corrected": f"x {HOSTILE} y"},
        metadata={HOSTILE: [HOSTILE]},
        **names,
    )
    move = {"resolution": HOSTILE, "reason": HOSTILE}
    project.agent.ok("POST", f"/feedback/{made['feedback_id']}/acknowledge", move)
    event = kim.open(f"/feedback/{made['feedback_id']}/")
    (thread,) = (link for link in event.links if link.startswith("/threads/"))
    for page in (event, kim.open("/feedback/"), kim.open(thread)):
        assert_is_text(page)
        assert "<script>alert(1)</script>" in page.text
    assert "<script>alert" not in kim.open("/feedback/", text=HOSTILE, run_id=HOSTILE, **names).html


def test_a_longer_list_costs_no_more_queries_and_counts_no_events(project, kim):
    project.agent.file()
    few = queries_for(kim, "/feedback/")
    submit_many(project, 60)
    project.agent.file()
    project.reviewer.decide(project.agent.file(approval()), "edit", value=REFUND | {"amount": 1})
    many = queries_for(kim, "/feedback/")
    assert len(many) == len(few)
    assert not [sql for sql in many if "COUNT(" in sql and "records_event" in sql]
