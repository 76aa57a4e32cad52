"""Decisions in progress, as the desk keeps them and as a browser without scripts meets them."""

import json
import re

import pytest

from reviews.models import DraftDecision
from tests.records.erasure.scenes import erase
from tests.reviews.console.scenes import DIALECTS
from tests.reviews.presentation.test_forms import Trip
from tests.support import samples
from tests.support.forms import presses_on
from tests.support.team import queue, refund
from tests.support.visitors import Visitor

ASKED = {"amount": 500, "reason": "Late"}


def draft(visitor, request, **typed):
    return visitor.press(visitor.open(request), "preview", **typed)


def edit(visitor, request, **fill):
    return draft(visitor, request, mode="edit", fill=fill)


def kept_for(visitor):
    theirs = DraftDecision.objects.filter(actor=visitor.member.actor_id)
    return list(theirs.values_list("fields", flat=True))


def value(page, label):
    return page.fields[page.name_of(label)]


def label_on(page, kind="edit"):
    return re.search(rf'id="{kind}-label".*?>(.*?)</span>', page.html)[1]


def sent(project, request):
    return project.agent.fetch(request)["answer"]["args"]


def in_bulk(visitor, requests):
    page = visitor.open("/bulk/", id=[request["id"] for request in requests])
    (press,) = (each for each in presses_on(page) if each.label == "Approve the ticked")
    return page, press.data


def for_two(project, args=ASKED):
    queue(project, approvals_required=2)
    return project.agent.file(samples.approval(args))


@pytest.mark.parametrize(
    ("verb", "own"),
    [
        ("claim", {}),
        ("assign", {"email": ""}),
        ("prioritize", {"priority": "low"}),
        ("comment", {"text": "Asked finance"}),
    ],
)
def test_a_side_action_keeps_the_edit(project, kim, verb, own):
    request = refund(project, 500)
    page = kim.open(request)
    typed = {"item0-mode": "edit", page.name_of("amount"): "50"}
    page = kim.post(f"/requests/{request['id']}/{verb}/", **page.fields | typed | own)
    assert label_on(page) == "Approve, with amount 50"
    assert page.text.count("Asked finance") == len(own.get("text", "")[:1])
    kim.press_once(page)
    assert (sent(project, request), kept_for(kim)) == ({"amount": 50}, [])


@pytest.mark.parametrize("button", ["send", "reject"])
def test_a_comment_left_in_its_box_is_posted_with_the_decision(project, kim, button):
    request = refund(project, 500)
    kim.press(kim.open(request), button, text="Asked finance")
    assert project.agent.fetch(request)["state"] != "pending"
    assert (kim.open(request).text.count("Asked finance"), kept_for(kim)) == (1, [])


def test_a_comment_is_not_posted_with_a_decision_that_is_refused(project, kim, lee):
    request = for_two(project)
    page = kim.open(request)
    lee.press(lee.open(request), "send", mode="edit", fill={"amount": "50"})
    assert "Asked finance</textarea>" in kim.press(page, "send", text="Asked finance").html
    assert project.agent.fetch(request)["state"] == "pending"
    assert "Asked finance" not in lee.open(request).text


def test_a_draft_is_one_persons_and_can_be_discarded(project, kim, lee):
    request = refund(project, 500)
    edit(kim, request, amount="50")
    assert value(lee.open(request), "amount") == "500"
    assert ["Your draft" in each.open("/").text for each in (kim, lee)] == [True, False]
    assert value(Visitor(kim.member).open(request), "amount") == "50"
    assert value(kim.press(kim.open(request), "discard"), "amount") == "500"
    assert kept_for(kim) == []


def test_undoing_ends_a_draft_but_an_older_tabs_button_does_not(project, kim):
    request = refund(project, 500)
    older = kim.open(request)
    page = edit(kim, request, amount="50")
    assert value(kim.post(f"/requests/{request['id']}/claim/", **older.fields), "amount") == "50"
    kim.press(page, "preview", mode="approve", fill={"amount": "500"})
    assert kept_for(kim) == []


@pytest.mark.parametrize("end", ["decided", "cancelled", "erased", "signed out", "person erased"])
def test_a_draft_goes(project, kim, end):
    queue(project, allow_bulk=True)
    request = refund(project, 500)
    page, fields = in_bulk(kim, [request])
    kim.post(page.url, **fields | {"decision": "preview", "note": "Both"})
    shown = edit(kim, request, amount="50")
    assert len(kept_for(kim)) == 2
    {
        "decided": lambda: project.reviewer.decide(request),
        "cancelled": lambda: project.agent.ok("POST", f"/requests/{request['id']}/cancel", {}),
        "erased": lambda: erase(project, feedback_id=request["feedback_id"]),
        "signed out": lambda: kim.post("/sign-out/"),
        "person erased": lambda: erase(project, person=kim.member.email),
    }[end]()
    assert kept_for(kim) == []
    kim.press(shown, "preview", note="A save that was under way")
    assert kept_for(kim) == []


def test_a_draft_holds_no_secret(project, kim):
    request = project.agent.file(samples.approval({"n": 1, "password": "hunter-22"}))
    page = kim.press(kim.open(request), "", mode="edit", as_json="item0")
    token = "sk-" + "a1" * 12
    kim.press(page, "preview", note=f"Use {token}", text=token)
    (fields,) = kept_for(kim)
    assert not re.search(f"hunter-22|{token}|csrf", json.dumps(fields))
    assert kim.open(request).fields["note"] == "Use [masked]"


def test_an_edit_is_sent_only_from_a_page_that_showed_its_diff(project, kim):
    request = refund(project, 500)
    page = kim.open(request)
    assert label_on(page) == "Review the edit"
    for amount in ("50", "60"):
        page = kim.press_once(page, mode="edit", fill={"amount": amount})
        assert f"<del>500</del><ins>{amount}</ins>" in page.html
        assert label_on(page) == f"Approve, with amount {amount}"
        assert project.agent.fetch(request)["state"] == "pending"
    kim.press_once(page, comment="A message is no new edit")
    assert sent(project, request) == {"amount": 60}


@pytest.mark.parametrize("dialect", ["tool_call", "tool_calls_js", "agent_inbox"])
def test_every_dialect_of_calls_has_the_same_draft_and_label(project, kim, dialect):
    request = project.agent.file(**DIALECTS[dialect])
    edit(kim, request, amount="50")
    assert label_on(kim.open(request)) == "Approve, with amount 50"


@pytest.mark.parametrize(
    ("fill", "label"),
    [
        ({}, "Approve as asked"),
        ({"a": "2", "b": "y"}, "Approve, with a 2 and b “y”"),
        ({"b": "y" * 40}, "Approve, with b changed"),
        ({"b": "<i>"}, "Approve, with b “&lt;i&gt;”"),
        (dict.fromkeys("abcd", "2"), "Approve, with a 2, b “2” and 2 more changes"),
        ({"a": "two"}, "Review the edit"),
    ],
)
def test_the_button_says_what_an_edit_sends(project, kim, fill, label):
    request = project.agent.file(samples.approval({"a": 1, "b": "x", "c": 1, "d": 1}))
    assert label_on(edit(kim, request, **fill)) == label


def test_the_button_counts_verdicts_and_names_an_option(project, kim):
    calls = project.agent.file(samples.tool_calls(a={"n": 1}, b={}, c={}))
    page = draft(kim, calls, mode=["edit", "reject", "approve"], fill={"n": "2"})
    assert label_on(page) == "Approve 2 calls and reject 1, with a.n 2"
    page = draft(kim, project.agent.file(**DIALECTS["choice"]), fill={"Your answer": "1"})
    assert label_on(page, "answer") == "Send “Courier”"


def test_a_half_filled_form_comes_back_with_no_complaint(project, kim):
    request = project.agent.file(**DIALECTS["form"])
    draft(kim, request, fill={"Nights": "2"})
    page = kim.open(request)
    assert value(page, "Nights") == "2"
    assert "aria-invalid" not in page.html


@pytest.mark.parametrize("how", ["submits", "comes back"])
def test_only_what_was_touched_carries_over(project, kim, lee, how):
    request = for_two(project)
    page = edit(kim, request, reason="Broken")
    lee.press(lee.open(request), mode="edit", fill={"amount": "50"})
    page = kim.press_once(page) if how == "submits" else kim.open(request)
    assert (value(page, "amount"), value(page, "reason")) == ("50", "Broken")
    assert f"{lee.member.email} changed this since you began" in page.text
    assert label_on(page) == "Approve, with amount 50 and reason “Broken”"
    assert "changed this since" not in kim.press_once(page).text
    assert kept_for(kim) == []
    lee.press(lee.open(request))
    assert sent(project, request) == {"amount": 50, "reason": "Broken"}


def test_a_field_that_both_changed_is_pointed_out(project, kim, lee):
    request = for_two(project)
    edit(kim, request, amount="70")
    lee.press(lee.open(request), mode="edit", fill={"amount": "50"})
    page = kim.open(request)
    assert (value(page, "amount"), "You both changed amount." in page.text) == ("70", True)


def test_an_edit_as_json_undoes_nobodys_change(project, kim, lee):
    request = for_two(project)
    page = kim.press(kim.open(request), "", mode="edit", as_json="item0")
    whole = json.dumps(ASKED | {"reason": "Broken"})
    page = kim.press(page, "preview", fill={"Arguments": whole})
    lee.press(lee.open(request), mode="edit", fill={"amount": "50"})
    assert json.loads(value(kim.open(request), "Arguments")) == {"amount": 50, "reason": "Broken"}

    page = kim.press(page, "preview", fill={"Arguments": whole[:-1]})
    assert value(page, "amount") == "50"
    assert f"they changed the same field: Arguments{whole[:-1]}" in page.text


def test_a_proposed_rejection_is_shown_to_someone_who_is_editing_that_call(project, kim, lee):
    queue(project, approvals_required=2)
    request = project.agent.file(samples.tool_calls())
    edit(kim, request, amount="50")
    lee.press(lee.open(request), mode=["reject", "approve"])
    assert "They propose to reject this call." in kim.open(request).text


def test_reject_all_sends_each_reason_that_is_on_show_and_the_message(project, kim):
    request = project.agent.file(samples.tool_calls(a={}, b={}, c={}))
    reasons = {f"item{index}-comment": f"Not {name}" for index, name in enumerate("abc")}
    modes = ["reject", "reject", "approve"]
    kim.press(kim.open(request), "reject", mode=modes, comment="Ask first", **reasons)
    messages = [each["message"] for each in project.agent.fetch(request)["answer"]["decisions"]]
    assert messages == ["Not a\n\nAsk first", "Not b\n\nAsk first", "Ask first"]


def test_bulk_ticks_outlast_opening_and_deciding_one(project, kim):
    queue(project, allow_bulk=True)
    first, second, _ = requests = [refund(project, amount) for amount in (1, 2, 3)]
    page, fields = in_bulk(kim, requests)
    ticked = fields.pop("item")[2:]
    del fields["decision"]
    opened = kim.post(page.url, **fields | {"item": ticked, "note": "Seen", "open": first["id"]})
    kim.press(opened, "reject")
    page, fields = in_bulk(kim, requests)
    assert (fields["item"], fields["note"]) == (ticked, ["Seen"])
    kim.post(page.url, **fields)
    states = [project.agent.fetch(request)["state"] for request in requests]
    assert states == ["rejected", "pending", "approved"]
    assert len(in_bulk(kim, [second])[1]["item"]) == 1


def test_bulk_approves_no_request_over_the_persons_own_edit(project, kim):
    queue(project, allow_bulk=True)
    edited, plain = requests = [refund(project, 500), refund(project, 5)]
    page, fields = in_bulk(kim, requests)
    edit(kim, edited, amount="50")
    assert [item[:36] for item in in_bulk(kim, requests)[1]["item"]] == [plain["id"]]
    assert "You have a draft on this request" in kim.post(page.url, **fields).text
    assert [project.agent.fetch(each)["state"] for each in requests] == ["pending", "approved"]


def test_what_needs_an_answer_cannot_be_ticked(project, kim):
    queue(project, allow_bulk=True)
    requests = [project.agent.file(**DIALECTS[name]) for name in ("choice", "form", "free")]
    assert kim.open("/").html.count('form="bulk"') == 1
    page, fields = in_bulk(kim, requests)
    assert (page.text.count("needs an answer of its own"), len(fields["item"])) == (2, 1)


def test_added_rows_outlast_anothers_edit_while_a_field_is_unfinished(project, kim, lee):
    request = for_two(project, ASKED | {"n": 1, "to": ["a"], "items": [{"amount": 1}]})
    rows = {"to, new row 1": "b", "items, new row 1, amount": "7"}
    edit(kim, request, n="two", **rows)
    lee.press(lee.open(request), mode="edit", fill={"amount": "50"})
    page = kim.open(request)
    assert {label: value(page, label) for label in rows} == rows
    assert "could not be kept" not in page.text


def test_an_added_row_whose_list_has_gone_is_quoted(project, kim):
    request = for_two(project, {"n": 1, "to": ["a"]})
    edit(kim, request, n="two", **{"to, new row 1": "b"})
    project.reviewer.decide(request, "edit", value={"n": 1, "to": [*map(str, range(40))]})
    assert "same field: to, new row 1b" in kim.open(request).text


def test_a_row_added_in_place_of_a_removed_one_takes_nothing_from_it(project, kim):
    request = for_two(project, {"items": [{"sku": "a", "n": 1}]})
    row = {"items, new row 1, sku": "b", "items, new row 1, n": "1"}
    edit(kim, request, **row, **{"Remove items, row 1": "on"})
    project.reviewer.decide(request, "edit", value={"items": [{"sku": "a", "n": 5}]})
    page = kim.open(request)
    assert "You both changed items" in page.text
    kim.press_once(page)
    project.reviewer.decide(project.agent.fetch(request))
    assert sent(project, request) == {"items": [{"sku": "b", "n": 1}]}


def trip_for_two(project, answer):
    """A form, and what has another person propose this answer to it."""
    queue(project, approvals_required=2)
    request = project.agent.file(response_schema=Trip.model_json_schema())
    return request, lambda: project.reviewer.decide(request, "respond", value=answer)


def endorsed(project, request):
    project.reviewer.decide(project.agent.fetch(request))
    return project.agent.fetch(request)["answer"]


THEIR_TRIP = {
    "leaves": "2026-12-31",
    "travellers": [{"name": "Kim"}],
    "tags": [],
    "home": {"street": "1 Elm", "country": "FR"},
}


def test_a_forms_draft_undoes_none_of_anothers_answer(project, kim):
    request, propose = trip_for_two(project, THEIR_TRIP)
    draft(kim, request, fill={"Home, Street": "2 Oak", "Tags, new row 1": "vip"})
    propose()
    page = kim.open(request)
    assert (value(page, "Leaves"), value(page, "Home, Country")) == ("2026-12-31", "FR")
    assert "You both changed Home, Street." in page.text
    kim.press_once(page)
    answer = endorsed(project, request)
    assert (answer["home"], answer["tags"]) == ({"street": "2 Oak", "country": "FR"}, ["vip"])


def test_a_list_that_two_people_filled_in_is_not_sent_twice(project, kim):
    request, propose = trip_for_two(project, THEIR_TRIP)
    draft(kim, request, fill={"Travellers, new row 1, Name": "Kim Li"})
    propose()
    page = kim.open(request)
    assert "You both changed Travellers." in page.text
    kim.press_once(page)
    assert endorsed(project, request)["travellers"] == [{"name": "Kim Li"}]


def test_an_optional_field_of_a_proposed_answer_can_be_left_out(project, kim):
    queue(project, approvals_required=2)
    group = {"type": "object", "properties": {"n": {"type": "integer"}}}
    members = {"a": {"type": "integer"}, "b": {"type": "integer"}, "c": group}
    request = project.agent.file(response_schema={"type": "object", "properties": members})
    project.reviewer.decide(request, "respond", value={"a": 1, "b": 2, "c": {"n": 3}})
    kim.press(kim.open(request), mode="respond", fill={"a": "", "Remove c": "on"})
    assert endorsed(project, request) == {"b": 2}
