"""What must decide nothing. Each real person is told why."""

import json
import time
import uuid
from functools import partial

import httpx
import pytest

from tests.notifications.slack.people import as_form, post, signed
from tests.support.races import race
from tests.support.waits import eventually


def test_a_click_that_slack_did_not_sign_just_now_decides_nothing(team):
    request, card = team.ask()
    body, now = as_form(team.reviewer.click_on(card, "Approve")), int(time.time())
    forgeries = [
        {},
        signed(body, secret="a guess"),
        signed(body + b"&"),
        signed(body, at=now - 310),
        signed(body, at=now + 400),
        signed(body, at="soon"),
        signed(body, at="9" * 400),
        signed(body) | {"X-Slack-Signature": b"v0=\xe9"},
    ]
    assert [post(team.desk, body, each).status_code for each in forgeries] == [401] * len(forgeries)
    assert httpx.get(f"{team.desk.url}/slack/events?{body.decode()}").status_code == 405
    assert team.voters(request) == []


def test_junk_gets_a_clear_refusal_whether_or_not_it_is_signed(team):
    request, card = team.ask()
    click = team.reviewer.click_on(card, "Approve")
    (button,) = click["actions"]
    changes = [
        *({"actions": each} for each in ([], None, [1], [button | {"value": "{"}], [button] * 2)),
        *({"user": each} for each in (None, "U0REVIEWER", {"id": "\0"}, {"id": ["U0REVIEWER"]})),
        {"type": "view_submission"},
        {"container": {"channel_id": "\ud800"}},
    ]
    junk = [b"payload={", b"payload=[]", b"payload=null", b"{]", b"payload=" + b"[" * 50_000]
    junk += [b"command=/desk", *(as_form(click | change) for change in changes)]

    assert {post(team.desk, body, {}).status_code for body in junk} == {401}
    assert [post(team.desk, body, signed(body)).status_code for body in junk] == [400] * len(junk)
    assert post(team.desk, b"\xff", signed(b"\xff")).status_code == 401
    assert team.voters(request) == []


def test_what_the_desk_did_not_subscribe_to_is_acknowledged(team):
    assert team.reviewer.send({"type": "view_closed", "user": {"id": team.reviewer.id}}) == {}


def test_a_replay_and_a_double_click_count_once(team):
    team.set_policy(approvals_required=2)
    request, card = team.ask()
    body = as_form(team.reviewer.click_on(card, "Approve"))
    send = partial(post, team.desk, body, signed(body))

    assert {response.status_code for response in [*race([send, send]), send()]} == {200}

    team.reviewer.told(card, "You had already decided this")
    assert team.voters(request) == ["reviewer"]
    assert team.fetch(request)["state"] == "pending"


def test_an_outsider_in_a_shared_channel_can_press_nothing_and_is_told_how_to_link(team):
    request, card = team.ask()
    outsider = team.person("U0OUTSIDER")
    for label in ("Approve", "Edit", "Reject", "Claim"):
        assert outsider.click(card, label) is None

    assert "/settings/your-slack/?project=default" in outsider.told(card, "not linked").text
    assert team.voters(request) == []
    assert "Claimed" not in team.card(request).words


def test_a_modal_counts_for_whoever_sends_it(team):
    request, card = team.ask()
    assert "not linked" in team.reviewer.click(card, "Reject").submit(by=team.person("U0OUTSIDER"))
    assert team.voters(request) == []


@pytest.mark.parametrize(
    ("name", "policy", "why"),
    [
        ("auditor", {}, "This needs a reviewer"),
        ("second", {"reviewers": ["reviewer@example.com"]}, "not one of"),
        ("reviewer", {"exclude_requester": True}, "this request's requester"),
    ],
)
def test_the_queues_policy_holds_in_slack(team, name, policy, why):
    team.set_policy(**policy)
    request, card = team.ask(requested_by="Reviewer@example.com")
    person = team.person(name)
    assert person.click(card, "Edit") is None
    person.click(card, "Approve")

    eventually(lambda: len(team.slack.whispers(team.channel, person.id)) == 2)
    for whisper in team.slack.whispers(team.channel, person.id):
        assert why in whisper.words
    assert team.voters(request) == []


def test_a_card_or_modal_for_an_older_revision_decides_nothing(team):
    team.set_policy(approvals_required=2)
    request, card = team.ask()
    modal = team.reviewer.click(card, "Edit")
    team.desk.second.decide(request, "edit", value={"order": "A-1", "amount": 8000})

    team.reviewer.click(card, "Approve")
    team.reviewer.told(card, "has changed since")
    assert team.reviewer.click(card, "Edit") is None
    refusal = modal.submit({"amount": "70", "Internal note": "Checked the receipt"})
    assert "has changed since" in refusal
    assert "Checked the receipt" in refusal
    assert team.voters(request) == ["second"]


def test_a_button_cannot_be_turned_on_another_request_or_made_up(team):
    (request, card), other = team.ask(), team.file()
    click = team.reviewer.click_on(card, "Approve")
    (button,) = click["actions"]
    forgeries = {
        "has changed since": {
            "value": json.dumps({"request": other["id"], "digest": request["digest"]})
        },
        "no such request": {
            "value": json.dumps({"request": str(uuid.uuid4()), "digest": "0" * 64})
        },
        "does not know that button": {"action_id": "approve:twice"},
        "not one of the request's options": {"action_id": "option:0"},
        "cannot be answered in that way": {"action_id": "form:respond"},
    }
    for why, change in forgeries.items():
        team.reviewer.send(click | {"actions": [button | change]})
        team.reviewer.told(card, why)

    assert team.voters(request) == team.voters(other) == []
    team.desk.reviewer.decide(other)
    team.card(other, "Approved")
    assert "Approve" in team.card(request).buttons


def test_someone_who_has_not_joined_the_channel_is_told_directly(team):
    team.slack.channels[team.channel].onlookers.add("U0ONLOOKER")
    team.person("U0ONLOOKER").click(team.ask()[1], "Approve")
    (message,) = eventually(lambda: team.slack.messages("U0ONLOOKER"))
    assert "not linked" in message.words


def test_a_modal_that_slack_would_not_open_is_explained(team):
    _, card = team.ask()
    team.slack.fail("views.open", None, "expired_trigger_id")
    assert team.reviewer.click(card, "Edit") is None
    team.reviewer.told(card, "Slack did not open the form")
