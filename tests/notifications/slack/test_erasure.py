import pytest

from feedback.access.actions.members import link_chat_account
from tests.notifications.slack.sends import work
from tests.records.erasure.scenes import edit, erase, new_word, wordy_pause
from tests.support.stored import tables_holding


def said_in(slack, channel):
    return " ".join(f"{message.text} {message.blocks}" for message in slack.messages(channel))


@pytest.mark.parametrize("is_decided", [False, True])
def test_an_erasure_blanks_the_card(project, slack, channel, is_decided):
    request = wordy_pause(project, word := new_word())
    work(project)
    if is_decided:
        edit(project, request, word)
        work(project)
    assert word in said_in(slack, channel)

    erase(project, thread_id=word)
    work(project)

    (card,) = slack.messages(channel)
    assert "Erased" in card.words
    assert card.buttons == {}
    assert word not in said_in(slack, channel)
    assert tables_holding(word) == set()


def test_an_erasure_reaches_a_summary(project, slack, channel, settings):
    settings.SLACK_CARDS_PER_MINUTE = 1
    project.agent.file()
    wordy_pause(project, word := new_word())
    work(project)
    assert word in said_in(slack, channel)
    erase(project, thread_id=word)
    work(project)
    assert word not in said_in(slack, channel)


def test_a_card_stops_naming_someone_who_is_erased(project, slack, channel):
    name = new_word()
    link_chat_account("slack", project.member(name).id, f"U{name.upper()}", actor=project.operator)
    request = project.agent.file()
    work(project)
    project.admin.ok("POST", f"/requests/{request['id']}/assign", {"email": project.email(name)})
    project.person(name).decide(request)
    work(project)
    assert name in said_in(slack, channel)

    erase(project, person=project.email(name))
    work(project)

    assert name not in said_in(slack, channel)
    assert tables_holding(name) == set()
