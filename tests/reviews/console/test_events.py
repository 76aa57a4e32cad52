import re

import pytest

from feedback.contracts import GiveUp
from feedback.log.replay import story
from feedback.records.models import Event
from tests.notifications.sends import work
from tests.routing.conftest import add_handler, path_to  # noqa: F401
from tests.routing.support import handles, route
from tests.support.record import HOSTILE, assert_is_text, submit

pytestmark = pytest.mark.lengthy

#: The lifecycle, written out apart from the code: how to reach a status, and where it leads.
TABLE = {
    "received": ([], {"acknowledged", "rejected", "cancelled", "expired"}),
    "acknowledged": (["acknowledge"], {"handled", "rejected", "cancelled", "expired"}),
    "handled": (["acknowledge", "handle"], {"resolved", "rejected", "cancelled"}),
    "resolved": (["acknowledge", "handle", "resolve"], set()),
    "rejected": (["reject"], set()),
    "cancelled": (["cancel"], set()),
    "expired": (["expire"], set()),
}


def url(event):
    return f"/feedback/{event['feedback_id']}/"


def offered(page):
    return set(re.findall(r'<button[^>]* name="status" value="(\w+)"', page.html))


@pytest.mark.parametrize("start", TABLE)
def test_every_pair_of_statuses_behaves_as_the_table_says(project, admin, start):
    verbs, allowed = TABLE[start]
    for wanted in TABLE:
        event = submit(project)
        for verb in verbs:
            project.agent.ok("POST", f"/feedback/{event['feedback_id']}/{verb}")
        page = admin.post(url(event), status=wanted, resolution="Mended it", reason="It was wrong")
        stored, entries = Event.objects.get(pk=event["feedback_id"]), story(event["feedback_id"])
        if wanted in allowed:
            assert (page.status, stored.status, stored.resolution) == (200, wanted, "Mended it")
            assert (entries[-1].actor, entries[-1].via) == (admin.member.actor_id, "console")
            assert "Reason It was wrong" in page.text.replace("Reason", "Reason ")
        else:
            assert page.status == 409
            assert (stored.status, stored.resolution, len(entries)) == (start, None, len(verbs) + 1)
            why = f"is {start} already" if wanted == start else f"is {start} cannot become {wanted}"
            assert why in page.text
            assert "Mended it" in page.text
        assert offered(page) == TABLE[stored.status][1]


def test_reviewers_and_auditors_read_but_do_not_move(project, kim, auditor):
    event = submit(project)
    for visitor in (kim, auditor):
        assert offered(visitor.open(url(event))) == set()
        assert visitor.post(url(event), status="rejected").status == 403
    assert Event.objects.get(pk=event["feedback_id"]).status == "received"


def test_a_get_moves_nothing_and_a_stranger_finds_nothing(project, other_project, admin):
    ours, theirs = submit(project), submit(other_project)
    admin.open(url(ours), status="rejected")
    assert admin.post(url(theirs), status="rejected").status == 404
    both = Event.objects.filter(pk__in=[ours["feedback_id"], theirs["feedback_id"]])
    assert {event.status for event in both} == {"received"}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "status"),
        ({"status": "lost"}, "status"),
        ({"status": "rejected", "reason": "\0"}, "reason"),
    ],
)
def test_a_bad_move_names_its_field(project, admin, fields, named):
    page = admin.post(url(submit(project)), **fields)
    assert page.status == 422
    assert f"Nothing was changed. {named}: must" in page.text


def test_a_requests_event_leads_to_its_request(project, admin):
    request = project.agent.file()
    page = admin.open(url(request))
    assert f"/requests/{request['id']}/" in page.links
    assert offered(page) == set()
    assert admin.post(url(request), status="rejected").status == 409
    assert project.agent.fetch(request)["state"] == "pending"


@pytest.mark.parametrize(
    "payload",
    [
        {"original": "It ships on Monday.", "corrected": "It ships on Friday."},
        {"before": {"day": "on Monday", "n": 1}, "after": {"day": "on Friday", "n": 1}},
    ],
)
def test_a_correction_is_shown_word_by_word(project, kim, payload):
    page = kim.open(url(submit(project, category="correction", payload=payload)))
    assert "on <del>Monday</del><ins>Friday</ins>" in page.html


def test_each_identifier_leads_to_the_feedback_that_shares_it(project, kim):
    context = {"run_id": "a&b=c/d", "graph_id": "refunds"}
    event, other = submit(project, execution_context=context), submit(project)
    (link,) = (link for link in kim.open(url(event)).links if "run_id=" in link)
    links = kim.open(link).links
    assert url(event) in links
    assert url(other) not in links


def test_handlers_results_and_failures_are_shown(project, admin, kim, add_handler):  # noqa: F811
    def fails(feedback, context):
        raise RuntimeError(f"The tracker is down. {HOSTILE}")

    add_handler("tracker", fails)
    add_handler("triage", handles)
    route(project, "tracker", "triage")
    event = submit(project)
    assert "Queued" in kim.open(url(event)).text
    work(project)
    page = admin.open(url(event))
    assert_is_text(page)
    for words in (
        "triage by the route all",
        "Done. Handled it",
        "The tracker is down.",
        "Retrying",
    ):
        assert words in page.text
    assert "Retry" not in kim.open(url(event)).buttons


def test_a_retry_stays_on_its_event_and_says_only_what_happened(project, admin, kim, add_handler):  # noqa: F811
    is_down = True

    def tracker(feedback, context):
        if is_down:
            raise GiveUp("The tracker is down.")
        return handles(feedback, context)

    add_handler("tracker", tracker)
    route(project, "tracker")
    event, other = submit(project), submit(project)
    work(project)
    (job,) = re.findall(r'name="retry" value="(.*?)"', admin.open(url(event)).html)
    assert kim.post(url(event), retry=job).status == 403
    assert admin.post(url(other), retry=job).status == 409
    assert admin.post(url(event), retry="junk").status == 422
    is_down = False

    page = admin.post(url(event), retry=job, resolution="Half a thought")
    assert "is being tried again" in page.text
    assert "Half a thought</textarea>" in page.html
    work(project)

    stale = admin.post(url(event), retry=job)
    assert (stale.status, "Handled it" in stale.text) == (409, True)
    assert "It has gone through." in admin.post(f"/settings/sends/{job}/retry/").text


@pytest.mark.parametrize("seen", ["received", "acknowledged", "handled"])
def test_no_move_from_a_stale_page_changes_anything_or_drops_the_text(project, admin, seen):
    ways = {now: verbs for now, (verbs, _) in TABLE.items() if len(verbs) > len(TABLE[seen][0])}
    for now, verbs in ways.items():
        event = submit(project)
        for verb in verbs:
            project.agent.ok(
                "POST", f"/feedback/{event['feedback_id']}/{verb}", {"resolution": "Theirs"}
            )
        for wanted in TABLE[seen][1]:
            page = admin.post(
                url(event), opened=seen, status=wanted, resolution="Mine", reason="Why"
            )
            stored = Event.objects.get(pk=event["feedback_id"])
            assert (page.status, stored.status, stored.resolution) == (409, now, "Theirs")
            for words in (f"has been {now} since you opened it", "Mine", "Why", "Theirs"):
                assert words in page.text


def test_a_double_click_is_one_move_but_other_words_are_refused(project, admin):
    event, move = submit(project), {"opened": "received", "status": "rejected"}
    statuses = [admin.post(url(event), **move, reason=text).status for text in "AAB"]
    assert statuses == [200, 200, 409]
    assert len(story(event["feedback_id"])) == 2


def test_a_handlers_result_is_no_step_in_a_requests_history(project, kim, add_handler):  # noqa: F811
    add_handler("triage", handles)
    route(project, "triage")
    request = project.agent.file()
    work(project)
    assert "handler.finished" in [change.type for change in story(request["feedback_id"])]
    assert "handler.finished" not in kim.open(request).text
    assert "Done." in kim.open(url(request)).text
