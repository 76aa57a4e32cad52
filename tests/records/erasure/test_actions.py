"""The `project` fixture verifies the chain and the replay after each of these."""

from functools import partial

import pytest

from feedback.domain.actors import SCOPES
from feedback.log.replay import story
from tests.records.erasure.scenes import (
    claim,
    edit,
    erase,
    finish,
    new_word,
    wordy_event,
    wordy_pause,
)
from tests.support.problems import log_length, problem
from tests.support.races import race
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor


@pytest.fixture
def word():
    return new_word()


def test_an_open_event_is_cancelled_and_blanked(project, word):
    made = wordy_event(project, word)
    path = f"/feedback/{made['feedback_id']}"
    project.agent.ok("POST", f"{path}/acknowledge", {"reason": word, "resolution": {"a": word}})
    assert {"log_content", "records_event"} <= tables_holding(word)

    assert erase(project, feedback_id=made["feedback_id"])["events"] == 1

    left = project.agent.ok("GET", path)
    assert (left["status"], left["payload"], left["resolution"]) == ("cancelled", {}, None)
    assert left["erased_at"] is not None
    assert left["created_at"] == made["created_at"]
    assert tables_holding(word) == set()
    last = story(made["feedback_id"])[-1]
    assert (last.type, last.actor) == ("feedback.erased", project.member("admin", "admin").actor_id)


@pytest.mark.lengthy
@pytest.mark.parametrize("named_by", ["thread_id", "subject_id"])
@pytest.mark.parametrize("stage", ["pending", "waiting", "failed", "delivered"])
def test_nothing_is_left_of_a_request_at_any_stage(project, word, named_by, stage):
    wordy_event(project, word)
    request = wordy_pause(project, word)
    if stage != "pending":
        request = edit(project, request, word)
    if stage in {"failed", "delivered"}:
        finish(project, request, claim(project), word, stage).raise_for_status()

    assert erase(project, **{named_by: word})["events"] == 2

    assert tables_holding(word) == set()
    left = project.agent.fetch(request)
    assert (left["title"], left["answer"], left["digest"]) == ("Erased", None, "")
    assert left["state"] == ("cancelled" if stage == "pending" else "erased")
    assert [vote["decision"] for vote in left["decisions"]] == ["edit"] * (stage != "pending")
    assert claim(project) is None
    admin = Visitor(project.member("admin", "admin"))
    for page in (admin.open(request), admin.open("/", tab="decided"), admin.open("/graphs/")):
        assert page.status == 200


def test_an_erased_request_can_be_neither_decided_nor_retried(project, word):
    pending = wordy_pause(project, word)
    failed = edit(project, wordy_pause(project, other := new_word()), other)
    finish(project, failed, claim(project), other, "failed")
    erase(project, thread_id=word), erase(project, thread_id=other)
    problem(project.reviewer.try_to_decide(pending), 409)
    problem(project.reviewer.post(f"/deliveries/{failed['delivery']['id']}/retry"), 409)


def test_what_is_being_delivered_stays_until_its_run_has_ended(project, word):
    wordy_event(project, word)
    request = edit(project, wordy_pause(project, word), word)
    claimed = claim(project)

    refused = project.admin.post("/erasures", json={"thread_id": word})
    assert "1 of these events stay" in problem(refused, 409)["detail"]
    finish(project, request, claimed, word).raise_for_status()

    assert erase(project, thread_id=word)["events"] == 1
    assert tables_holding(word) == set()


def test_a_claim_racing_an_erasure_gets_the_whole_answer_or_nothing(project):
    for _ in range(5):
        word = new_word()
        request = edit(project, wordy_pause(project, word), word)
        body = {"thread_id": word}
        claimed, erased = race(
            [partial(claim, project), partial(project.admin.post, "/erasures", json=body)]
        )
        if claimed is not None:
            assert erased.status_code == 409
            assert word in str(claimed)
            finish(project, request, claimed, word).raise_for_status()
            erase(project, **body)
        assert tables_holding(word) == set()


def test_a_thread_that_never_paused_is_forgotten(project, word):
    thread = {"graph": "g", "thread_id": word}
    token = project.agent.ok("POST", "/threads/lease", thread)["token"]
    problem(project.admin.post("/erasures", json={"thread_id": word}), 409)
    project.agent.ok("POST", "/threads/report", thread | {"token": token, "pauses": []})
    assert erase(project, thread_id=word)["events"] == 0
    assert tables_holding(word) == set()


def test_all_else_is_left_alone(project, other_project, word):
    project.member("kim")  # Or the admin who joins to erase would clear a request's shortfall.
    kept = [(each, wordy_event(each, w)) for each, w in ((other_project, word), (project, "kept"))]
    requests = [(other_project, wordy_pause(other_project, word))]
    requests += [(project, wordy_pause(project, "kept"))]
    for _ in range(12):
        wordy_event(project, word)

    assert erase(project, thread_id=word)["events"] == 12

    assert all(p.agent.ok("GET", f"/feedback/{e['feedback_id']}") == e for p, e in kept)
    assert all(p.agent.fetch(request) == request for p, request in requests)


def test_erasing_again_takes_only_what_was_said_since(project, word):
    request = wordy_pause(project, word)
    erase(project, feedback_id=request["feedback_id"])
    length = log_length(project)
    assert erase(project, feedback_id=request["feedback_id"])["events"] == 0
    assert log_length(project) == length
    project.reviewer.ok("POST", f"/requests/{request['id']}/comments", {"text": word})
    assert erase(project, feedback_id=request["feedback_id"])["events"] == 1
    assert tables_holding(word) == set()


def test_only_the_projects_own_admin_erases(project, other_project, word):
    body = {"feedback_id": wordy_event(project, word)["feedback_id"]}
    for caller in (project.key(SCOPES), project.reviewer, project.person("auditor", "auditor")):
        problem(caller.post("/erasures", json=body), 403)
    problem(other_project.admin.post("/erasures", json=body), 404)
    problem(other_project.admin.post("/erasures", json={"person": project.email("reviewer")}), 404)
    assert tables_holding(word)


@pytest.mark.parametrize("body", [{}, {"thread_id": None}, {"thread_id": "a", "subject_id": "b"}])
def test_an_erasure_names_exactly_one_thing(project, body):
    assert "exactly one" in problem(project.admin.post("/erasures", json=body), 422)["detail"]


def test_the_console_asks_before_it_erases(project, word):
    wordy_event(project, word), wordy_pause(project, word)
    admin = Visitor(project.member("admin", "admin"))
    assert word in admin.open("/settings/erasure/", thread_id=word).html

    asked = admin.post("/settings/erasure/", kind="subject_id", which=word)
    assert "Erase 2 events, with 1 request among them?" in asked.text
    assert tables_holding(word)

    done = admin.post("/settings/erasure/", kind="subject_id", which=word, confirmed="yes")
    assert "Erased 2 events." in done.text
    assert tables_holding(word) == set()


@pytest.mark.parametrize(
    ("kind", "said"),
    [("subject_id", "No feedback has"), ("feedback_id", "must be an id"), ("person", "no member")],
)
def test_the_console_says_when_there_is_nothing_of_that_name(project, kind, said):
    admin = Visitor(project.member("admin", "admin"))
    assert said in admin.post("/settings/erasure/", kind=kind, which="typo").text


def test_an_auditor_reads_the_page_and_changes_nothing(project):
    auditor = Visitor(project.member("auditor", "auditor"))
    assert "Only an admin can erase" in auditor.open("/settings/erasure/").text
    assert auditor.post("/settings/erasure/", kind="thread_id", which="t").status == 403
    assert auditor.post("/settings/retention/", erase_after="1").status == 403
