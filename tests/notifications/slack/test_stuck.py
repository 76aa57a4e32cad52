"""Answers that have not reached their graphs, and warnings that one may not."""

from feedback.access.actions.members import link_chat_account
from tests.notifications.slack.sends import work
from tests.notifications.stuck import (
    clock,  # noqa: F401
    decided,
    finish,
    report,
)

# ruff: noqa: F811


def alerts_in(slack, place):
    return [each for each in slack.messages(place) if "not reached" in each.words]


def link(project, name, role="reviewer"):
    slack_id = f"U{project.id.hex[-8:]}{name}".upper()
    link_chat_account("slack", project.member(name, role).id, slack_id, actor=project.operator)
    return slack_id


def test_each_channel_and_person_gets_one_message_on_what_concerns_them(
    project, slack, channel, clock
):
    boss, kim, idle = link(project, "boss", "admin"), link(project, "kim"), link(project, "idle")
    private = slack.new_channel()
    project.admin.ok("PUT", "/queues/pay", {"slack_channel": private})
    salary = decided(project, queue="pay", title="Salary?", by=project.person("kim"))
    finish(project, cause="No such <!channel> account")
    for number in range(3):
        decided(project, thread_id=f"t{number}", title="Refund?")
        finish(project)
    clock.sweep_after()
    work(project)

    heard = {
        place: [("Salary?" in m.words, "Refund?" in m.words) for m in alerts_in(slack, place)]
        for place in (channel, private, boss, kim, idle)
    }
    assert heard == {
        channel: [(False, True)],
        private: [(True, False)],
        boss: [(True, True)],
        kim: [(True, False)],
        idle: [],
    }
    (message,) = alerts_in(slack, kim)
    assert "Cause: No such <!channel> account\nNext step: Mend the cause" in message.words
    assert (message.buttons["Open"]["url"], list(message.pings)) == (salary["url"], [])
    assert "The same goes for 2 more" in alerts_in(slack, channel)[0].words


def test_the_longest_alert_is_within_slacks_limits(project, slack, channel, clock):
    for number in range(7):
        decided(project, thread_id=f"t{number}", queue=f"q{number}", title="<&>" * 60)
        finish(project, cause="<&>" * 900)
    clock.sweep_after()
    work(project)

    (message,) = alerts_in(slack, channel)
    assert message.blocks
    assert "And 2 more." in message.words


def test_a_card_shows_warnings_as_text_until_it_is_decided(project, slack, channel):
    (request,) = report(project, warnings=["db cannot be restored", "<!here>\nApproved by Kim"])
    work(project)

    card = slack.card(channel, request)
    assert "Warning: db cannot be restored\nWarning: <!here> Approved by Kim" in card.words
    assert ("Approve" in card.buttons, list(card.pings)) == (True, [])
    project.reviewer.decide(request)
    work(project)
    assert "Warning" not in slack.card(channel, request).words


def test_a_card_that_cannot_hold_its_warnings_cannot_approve(project, slack, channel):
    (request,) = report(project, warnings=[f"{number} {'w' * 900}" for number in range(20)])
    work(project)

    card = slack.card(channel, request)
    assert "Warning: 19 w" in card.words
    assert ("Approve" in card.buttons, "Read it all" in card.buttons) == (False, True)


def test_the_card_and_the_alert_on_a_failed_tool_give_its_error_and_the_next_step(
    project, slack, channel, clock
):
    (request,) = report(project)
    work(project)
    project.reviewer.decide(request)
    tools = [{"name": "refund", "status": "error", "detail": "Card declined"}]
    finish(project, "delivered", cause=None, run="finished", tools=tools)
    clock.sweep_after()
    work(project)

    card, alert = sorted(
        (each.words for each in slack.messages(channel)), key=lambda words: "did not work" in words
    )
    assert "an approved tool failed" in card
    assert "An approved tool did not work" in alert
    for words in (card, alert):
        assert "Cause: refund: Card declined" in words
        assert "have the agent ask again" in words
