import pytest
from django.test import Client

from feedback.client.errors import Unavailable
from tests.reviews.console.scenes import DIALECTS
from tests.support import samples


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_shown_and_can_be_rejected(project, kim, auditor, dialect):
    request = project.agent.file(**DIALECTS[dialect])
    assert request["dialect"] == dialect
    assert not auditor.open(request).fields
    page = kim.press(kim.open(request), "reject", comment="Not\nnow", note="Odd")
    (decision,) = project.reviewer.fetch(request)["decisions"]
    assert (decision["comment"], decision["note"], decision["via"]) == (
        "Not\nnow",
        "Odd",
        "console",
    )
    assert f"Rejected by {kim.member.email}" in page.text


@pytest.mark.parametrize(
    ("dialect", "answer"),
    [
        ("tool_call", {"type": "approve"}),
        ("tool_calls", {"decisions": [{"type": "approve"}] * 2}),
        ("agent_inbox", [{"type": "accept", "args": {"action": "refund", "args": samples.REFUND}}]),
        ("free", True),
    ],
)
def test_approving_sends_the_dialects_own_answer(project, kim, dialect, answer):
    request = project.agent.file(**DIALECTS[dialect])
    kim.press(kim.open(request))
    assert project.agent.fetch(request)["answer"] == answer


def test_each_call_gets_its_own_verdict(project, kim):
    request = project.agent.file(samples.tool_calls(a={"n": 1}, b={}, c={}, d={}))
    page = kim.open(request)
    fields = {"item1-comment": "Not b", page.name_of("Response").replace("0", "2", 1): "Done"}
    kim.press(page, mode=["edit", "reject", "respond", "approve"], fill={"n": "2"}, **fields)
    assert project.agent.fetch(request)["answer"]["decisions"] == [
        {"type": "edit", "edited_action": {"name": "a", "args": {"n": 2}}},
        {"type": "reject", "message": "Not b"},
        {"type": "respond", "message": "Done"},
        {"type": "approve"},
    ]


def test_only_what_the_dialect_allows_is_offered(project, kim):
    request = project.agent.file(samples.tool_calls(allowed=("approve",), refund={"n": 1}))
    page = kim.open(request)
    assert 'value="edit"' not in page.html
    assert "Rejecting closes the request and delivers nothing" in page.text
    assert kim.press(page, mode="edit").status == 422
    assert "nothing was delivered" in kim.press(page, "reject").text


def test_the_free_dialect_shows_what_each_button_sends(project, kim):
    page = kim.open(project.agent.file(answers={"approve": {"go": 1}, "reject": None}))
    assert 'Approving answers {"go": 1}. Rejecting answers with nothing.' in page.text


@pytest.mark.parametrize("fields", [{}, {"response_schema": {"type": "boolean"}}])
def test_a_plain_question_says_nothing_that_is_meant_for_developers(project, kim, fields):
    shown = kim.open(project.agent.file("Ship it?", **fields)).text.partition("Raw JSON")[0]
    assert "Ship it?" in shown
    assert not [word for word in ("true", "false", "schema", "Approving") if word in shown]


def test_a_choice_sends_the_option_itself(project, kim):
    request = project.agent.file(**DIALECTS["choice"])
    page = kim.open(request)
    assert kim.press(page).error_at("Your answer") == "Choose one."
    assert kim.press(page, fill={"Your answer": "7"}).status == 422
    kim.press(page, fill={"Your answer": "2"})
    assert project.agent.fetch(request)["answer"] == {"pickup": "Leeds"}


def test_a_boolean_schema_is_approve_and_reject(project, kim):
    request = project.agent.file(response_schema={"type": "boolean"})
    page = kim.open(request)
    assert 'value="respond"' not in page.html
    kim.press(page)
    assert project.agent.fetch(request)["answer"] is True


@pytest.mark.parametrize(
    "posted",
    [{}, {"decision": "send"}, {"decision": "approve", "item0-mode": "approve"}],
    ids=["no button", "no mode", "unknown button"],
)
def test_an_incomplete_post_decides_nothing(project, kim, posted):
    request = project.agent.file()
    kim.post(f"/requests/{request['id']}/", digest=request["digest"], **posted)
    assert project.agent.fetch(request)["state"] == "pending"


@pytest.mark.parametrize("digest", ["", "0" * 64, "\0"])
def test_a_wrong_digest_decides_nothing(project, kim, digest):
    request = project.agent.file()
    assert kim.press(kim.open(request), digest=digest).status == 409
    assert project.agent.fetch(request)["state"] == "pending"


def test_neither_a_get_nor_a_post_from_elsewhere_decides(project, kim):
    request = project.agent.file()
    page = kim.open(request)
    kim.open(request, decision="send", **page.fields)
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(kim.member.user)
    refused = strict.post(page.url, page.fields | {"decision": "send"})
    assert refused.status_code == 403
    assert "That form has expired" in refused.text
    assert project.agent.fetch(request)["state"] == "pending"


def test_an_auditor_reads_notes_and_changes_nothing(project, kim, auditor):
    request = project.agent.file()
    assert (
        auditor.post(kim.open(request).url, **kim.open(request).fields, decision="send").status
        == 403
    )
    kim.press(kim.open(request), note="Checked by phone")
    assert "Checked by phone" in auditor.open(request).text


def test_someone_outside_the_queue_is_told_why(project, kim):
    project.admin.ok("PUT", "/queues/theirs", {"reviewers": [project.email("lee")]})
    request = project.agent.file(queue="theirs")
    page = kim.open(request)
    assert "names its reviewers, and you are not one of them" in page.text
    assert (page.status, page.fields) == (403, {})


def test_the_loser_of_a_race_is_told_who_and_what_and_keeps_their_text(project, kim, lee):
    request = project.agent.file(samples.approval())
    page = kim.open(request)
    lee.press(lee.open(request), "reject")
    lost = kim.press(page, mode="edit", fill={"amount": "61"}, comment="A long reply")
    assert lost.status == 409
    assert f"already rejected by {lee.member.email}" in lost.text
    assert "amount61" in lost.text
    assert "A long reply" in lost.text


def test_posting_twice_is_one_decision(project, kim):
    request = project.agent.file(samples.approval())
    page = kim.press(kim.open(request), "preview", mode="edit", fill={"amount": "60"})
    statuses = [kim.press_once(page).status for _ in range(2)]
    assert statuses == [200, 200]
    assert len(project.agent.fetch(request)["decisions"]) == 1


def test_a_busy_database_loses_nothing_typed(project, kim, monkeypatch):
    def refuse(*_, **__):
        raise Unavailable("The database is busy.")

    monkeypatch.setattr("reviews.console.requests.decide", refuse)
    page = kim.press(kim.open(project.agent.file()), note="\nKeep me")
    assert (page.status, page.fields["note"]) == (503, "\nKeep me")


def test_a_bad_message_is_refused_at_its_field(project, kim):
    page = kim.press(kim.open(project.agent.file()), comment="a\0b", note="Keep me")
    assert "This must not hold a NUL character." in page.text
    assert page.fields["note"] == "Keep me"


def test_a_second_reviewer_sees_and_endorses_the_proposal(project, kim, lee):
    project.admin.ok("PUT", "/queues/two", {"approvals_required": 2})
    request = project.agent.file(samples.approval(), queue="two")
    as_asked = lee.open(request)
    kim.press(kim.open(request), mode="edit", fill={"amount": "60"})
    page = lee.press(as_asked, note="Fine by me")
    assert page.status == 409
    assert "changed while you were reading it" in page.text
    assert "1 of 2 approvals on revision 2" in page.text
    assert "<del>80</del><ins>60</ins>" in page.html
    assert page.fields["note"] == "Fine by me"
    lee.press(page)
    assert project.agent.fetch(request)["answer"]["args"]["amount"] == 60


def test_changing_one_call_keeps_what_is_proposed_for_the_other(project, kim, lee):
    project.admin.ok("PUT", "/queues/two", {"approvals_required": 2})
    request = project.agent.file(samples.tool_calls(), queue="two")
    kim.press(kim.open(request), mode="edit", fill={"amount": "60"})
    lee.press(lee.open(request), mode=["approve", "reject"])
    kim.press(kim.open(request))
    edit, rejection = project.agent.fetch(request)["answer"]["decisions"]
    assert (edit["edited_action"]["args"]["amount"], rejection["type"]) == (60, "reject")


def test_going_on_follows_the_list_and_comes_round(project, kim):
    first, _, second = (project.agent.file(queue=queue) for queue in ("a", "b", "a"))
    page = kim.press(kim.open(second, queue="a"), then="next")
    assert page.url == f"/requests/{first['id']}/?queue=a&after={second['id']}"
    assert kim.press(page, then="next").url == f"/?queue=a&after={first['id']}"


def test_only_an_admin_cancels(project, kim):
    request = project.agent.file()
    url, fields = f"/requests/{request['id']}/cancel/", {"digest": request["digest"]}
    assert kim.post(url, **fields).status == 403
    project.member("kim", "admin")
    assert "NUL" in kim.post(url, reason="\0", **fields).text
    assert "A duplicate" in kim.post(url, reason="A duplicate", **fields).text
    assert project.agent.fetch(request)["state"] == "cancelled"
