"""Giving and revoking a grant on the console's pages, as a browser without scripts does."""

import pytest

from reviews.models import Queue
from tests.support.grants import HOUR, any_value, ask, give, listed, passes
from tests.support.record import assert_is_text
from tests.support.samples import REFUND, approval, tool_calls
from tests.support.team import queue

pytestmark = pytest.mark.lengthy

UP_TO_THIS = {"grant": "on", "grant0-arg0": "any", "grant0-arg1": "at_most"}


def test_the_page_says_what_will_be_allowed_before_it_is_sent(project, kim):
    request = ask(project)
    shown = kim.press_once(kim.open(request), **UP_TO_THIS, **{"grant-max-calls": "5"})
    sentence = (
        'For 1 hour, agent (key) in "shop" may make up to 5 more calls of "refund" on the same '
        "thread without review, if amount is from 0 to 80 and order has any value."
    )
    assert "Nothing is sent yet" in shown.text
    assert sentence in shown.text
    assert "Nothing is sent yet" in kim.press_once(shown, **{"grant-max-calls": "50"}).text
    assert listed(project.admin) == []
    for _ in range(2):
        assert f"This approval also allowed the like {sentence}" in kim.press_once(shown).text
    assert len(listed(project.admin)) == 1
    amounts = [passes(project, {"order": "B", "amount": amount}) for amount in (1, 81, -1)]
    assert amounts == [True, False, False]


def test_a_draft_keeps_the_choices_and_only_a_ticked_approval_gives_a_grant(project, kim):
    request = ask(project)
    kim.press_once(kim.open(request), "preview", **UP_TO_THIS)
    page = kim.open(request)
    assert UP_TO_THIS.items() <= page.fields.items()
    assert "amount is from 0 to 80" in page.text
    assert "Rejected by" in kim.press_once(page, "reject").text
    assert "Approved by" in kim.press_once(kim.open(ask(project)), **{"grant0-arg0": "any"}).text
    assert listed(project.admin, include_ended=True) == []


def test_going_back_to_add_a_grant_says_that_nothing_was_sent(project, kim):
    page = kim.open(ask(project))
    kim.press_once(page)
    assert "already approved" in kim.press(page, grant="on").text
    assert listed(project.admin) == []


def test_the_limit_follows_an_edited_decimal(project, kim):
    def refund(amount):
        return approval(REFUND | {"amount": amount}, types={"amount": "decimal"})

    page = kim.open(ask(project, prompt=refund("80.00")))
    kim.press(page, mode="edit", fill={"amount": "19.99"}, **UP_TO_THIS)
    assert [passes(project, prompt=refund(n)) for n in ("19.99", "20.00")] == [True, False]


def test_a_command_offers_its_leading_words(project, kim):
    page = kim.open(ask(project, {"command": "git log -3"}))
    assert "Any “git log -3” command Any “git log” command Any “git” command" in page.text
    chosen = {"grant": "on", "grant0-arg0": "runs git log"}
    refused = kim.press(page, mode="edit", fill={"command": "git show"}, **chosen)
    assert "must itself meet what you allow" in refused.text
    kim.press(page, **chosen)
    assert [passes(project, {"command": c}) for c in ("git log", "git log; rm x")] == [True, False]
    assert "Any “" not in kim.open(ask(project, {"command": "ls | sh"})).text
    on_windows = approval({"command": "npm test 'a&b'"}, action="PowerShell")
    assert "Any “" not in kim.open(ask(project, prompt=on_windows)).text


def test_one_of_several_calls_is_chosen(project, kim):
    page = kim.open(ask(project, prompt=tool_calls()))
    chosen = {"grant": "on", "grant-call": "1"}
    assert "does not approve the call" in kim.press(page, mode=["approve", "reject"], **chosen).text
    kim.press(page, mode=["reject", "approve"], **chosen)
    assert [grant["tool"] for grant in listed(project.admin)] == ["email"]


def test_a_slip_or_a_changed_policy_sends_nothing(project, kim):
    request = ask(project)
    page = kim.open(request)
    for name, text, said in (
        ("grant-max-calls", "ten", "must be a whole number"),
        ("grant-max-calls", "0", "The number of calls must be"),
        ("grant-span", "nan", "no longer offered"),
        ("grant0-arg0", "at_most", "no longer offered"),
    ):
        assert said in kim.press(page, grant="on", **{name: text}).text
    queue(project)
    refused = kim.press(page, grant="on")
    assert "queue allows no grants" in refused.text
    assert project.agent.fetch(request)["state"] == "pending"
    assert "Approved by" in kim.press(refused).text


def test_the_page_says_why_it_offers_no_grant(project, kim):
    assert "names no thread or session" in kim.open(ask(project, thread=None)).text
    assert "has a masked secret" in kim.open(ask(project, {"password": "hunter22"})).text
    assert "allow the like" not in kim.open(ask(project, prompt="Ship it?")).text


def test_live_grants_are_listed_as_text_and_revoked(project, lee, admin):
    markup = "<script>alert(1)</script>"
    request = ask(project, prompt=approval({markup: 1, "to": markup}, action=markup), thread=markup)
    assert_is_text(lee.press_once(lee.open(request), grant="on"))
    give(project, any_value(markup), request=request)
    page = lee.open("/settings/grants/")
    assert_is_text(page)
    assert (markup in page.text, "Revoke" in str(page.buttons)) == (True, False)
    page = admin.submit(admin.open("/settings/grants/"), f"Revoke the grant for {markup}")
    assert "It will approve no more calls" in page.text
    assert "No grant is live" in page.text
    assert f"revoked by {project.email('ada')}" in lee.open(request).text


def test_the_queues_form_sets_the_longest_grant(project, admin):
    url = f"/settings/queues/{Queue.objects.get(project=project.id).id}/"
    for typed, stored in (("2h", 2 * HOUR), ("", None)):
        page = admin.submit(admin.open(url), "Save the queue", longest_grant=typed)
        assert project.admin.ok("GET", "/queues/default")["longest_grant"] == stored
        assert ("grants for up to 2h" in page.text) == bool(stored)
