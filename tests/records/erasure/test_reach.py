"""Where an erasure stops, and what the record says afterwards."""

import re

import pytest

from feedback.domain.actors import Via
from reviews.actions.decisions import save_draft
from tests.provenance.samples import SampleRun, why
from tests.records.erasure.scenes import claim, erase, new_word, wordy_pause
from tests.support.problems import problem
from tests.support.samples import REFUND, approval, event
from tests.support.stored import tables_holding
from tests.support.visitors import Visitor


@pytest.fixture
def word():
    return new_word()


def submit(project, **fields):
    return project.agent.ok("POST", "/feedback", event(**fields))


def test_a_run_that_asked_about_two_subjects_keeps_the_others_reasons(project, kim, word):
    earlier, run = SampleRun(), SampleRun()
    policy = earlier.record("evidence", summary="Refunds take a week")
    earlier.store(project.agent, policy, earlier.record("evidence", summary=word))
    ours = run.record("decision", selected_action="Pay Bo", evidence_ids=[policy["body"]["id"]])
    theirs = run.record("decision", selected_action=word)
    run.store(project.agent, ours, theirs, step := run.record("tool", tool_name=word))
    _, kept = (
        project.agent.file(
            subject_id=subject,
            execution_context={"thread_id": "t"},
            provenance={"run_id": run.id, "decision_id": decision["body"]["id"]},
        )
        for subject, decision in (("ann", theirs), ("bo", ours))
    )

    erase(project, subject_id="ann")
    run.store(project.agent, step)

    assert tables_holding(word) == set()
    for said in ("Pay Bo", "Refunds take a week", "Part of this run has been erased"):
        assert said in why(kim, kept)


def test_a_remark_on_an_erased_subjects_run_stays_and_says_that_the_run_is_gone(project, kim, word):
    run = SampleRun()
    run.store(project.agent, run.record("decision", selected_action=word))
    run.file(project.agent, subject_id="ann")
    remark = submit(project, subject_id="bo", target={"type": "run", "id": run.id})
    assert erase(project, subject_id="ann")["events"] == 1
    assert tables_holding(word) == set()
    assert (
        "The run behind this has been erased"
        in kim.open(f"/feedback/{remark['feedback_id']}/").text
    )


def test_a_batch_or_a_common_run_id_leads_to_no_thread(project):
    for thread in "ab":
        submit(project, execution_context={"thread_id": thread, "run_id": "1"})
    submit(project, correlation_id="survey", target={"type": "run", "id": "other"})
    submit(project, subject_id="ann", correlation_id="survey", execution_context={"run_id": "1"})
    assert erase(project, subject_id="ann")["events"] == 1


def test_a_thread_that_is_running_is_still_found_by_the_next_try(project, word):
    place, context = {"graph": "g", "thread_id": word}, {"thread_id": word}
    submit(project, subject_id="ann", execution_context=context)
    token = project.agent.ok("POST", "/threads/lease", place)["token"]
    problem(project.admin.post("/erasures", json={"subject_id": "ann"}), 409)
    submit(project, payload={"error": word}, execution_context=context)
    project.agent.ok("POST", "/threads/report", place | {"token": token, "pauses": []})
    assert erase(project, subject_id="ann")["events"] == 2
    assert tables_holding(word) == set()


def test_a_bulk_draft_goes_with_a_request_that_has_closed_since(project, word):
    hers, other = project.agent.file(subject_id="ann"), project.agent.file()
    reviewer = project.member("reviewer").as_actor(Via.CONSOLE)
    save_draft("bulk", [hers["id"], other["id"]], {"note": [word]}, actor=reviewer)
    project.reviewer.decide(hers)
    assert tables_holding(word)
    erase(project, subject_id="ann")
    assert tables_holding(word) == set()


def decisions_by_revision(page):
    """Each revision's lines about votes, without what an erasure is meant to take."""
    sections = re.findall(r'id="revision-\d+".*?</ul>', page.html, re.DOTALL)
    said = r">(approved[a-z ]*|rejected|answered)</a>|(Nobody[a-z ]*)"
    return [re.findall(said, section) for section in sections]


@pytest.mark.parametrize("needed", [1, 2])
def test_who_decided_on_which_revision_reads_the_same_afterwards(project, needed):
    project.admin.ok("PUT", "/queues/q", {"approvals_required": needed})
    admin, second = Visitor(project.member("admin", "admin")), project.person("second")
    request = project.agent.file(approval(), queue="q")
    request = project.reviewer.decide(request, "edit", value=REFUND | {"amount": 1})
    if needed == 2:
        second.decide(request)
    audit = f"/admin/reviews/request/{request['id']}/change/"
    before = decisions_by_revision(admin.open(audit))
    assert before[0] == [("approved with edits", "")]

    erase(project, feedback_id=request["feedback_id"])

    assert decisions_by_revision(admin.open(audit)) == before
    for page in (admin.open(request), admin.open("/", view="decided")):
        assert "Approved with edits" in page.text


def test_a_tool_whose_result_was_unknown_does_not_become_finished(project, kim, word):
    request = project.reviewer.decide(wordy_pause(project, word))
    tools = [{"name": word, "tool_call_id": word, "status": "unknown", "detail": word}]
    token = claim(project)["lease"]["token"]
    outcome = {"token": token, "state": "delivered", "run": "finished", "tools": tools}
    project.agent.ok("POST", f"/deliveries/{request['delivery']['id']}/finish", outcome)
    erase(project, subject_id=word)
    assert "Tool result unknown" in kim.open(request).text
    assert tables_holding(word) == set()
