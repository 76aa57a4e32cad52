"""Whatever an agent asks, its card is within Slack's limits, hides nothing and pings nobody."""

import html
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from notifications.slack import blocks, messages, modals
from reviews.models import Request
from reviews.presentation.forms.votes import VoteForm
from tests.notifications.slack import limits
from tests.support.files import attached
from tests.support.samples import approval, documents, inbox_entry, tool_call, tool_calls

NOISE = "<!channel> @here @everyone <@U0SECOND> <https://evil.example|Approve> https://evil.example"

_pieces = st.sampled_from([NOISE, "&", "&lt;", "<", "😀", "\n", "\u202e", " ", '"', "x"])
_long_texts = st.builds(lambda piece, n: (piece * n)[:n], _pieces, st.sampled_from([80, 700, 3100]))
texts = st.text(max_size=8) | _pieces | _long_texts
names = texts.map(lambda text: f"n{text[:200]}")
arguments = st.dictionaries(texts, texts | documents(), max_size=4)
questions = st.one_of(
    st.builds(
        lambda shape, args: {"prompt": shape(args)},
        st.sampled_from([approval, tool_call, inbox_entry]),
        arguments,
    ),
    st.builds(
        lambda args, n: {"prompt": tool_calls(**{f"t{i}": args for i in range(n)})},
        arguments,
        st.sampled_from([2, 9, 60]),
    ),
    st.builds(lambda prompt: {"prompt": prompt}, texts | documents()),
    st.builds(
        lambda options, n: {"options": options + list(range(n))},
        st.lists(texts, min_size=1, max_size=3),
        st.sampled_from([0, 37, 150]),
    ),
    st.builds(
        lambda name, text: {
            "response_schema": {
                "properties": {
                    name: {"description": text, "title": text},
                    "pick": {"enum": [text, 1]},
                }
            }
        },
        names,
        texts,
    ),
)
particulars = st.fixed_dictionaries(
    {"title": texts.map(lambda text: f"t{text[:999]}")},
    optional={
        "requested_by": names.map(lambda name: name.replace("\0", "")),
        "links": st.just([{"url": "https://evil.example/<!here>", "label": NOISE}]),
        "priority": st.just("urgent"),
        "expires_in": st.just(3600),
    },
)


def shown(request):
    return messages.card(Request.objects.get(pk=request["id"]))


def words_of(request):
    return limits.words_in(shown(request).blocks)


def check_card(request):
    card = shown(request)
    limits.check_message(card.text, card.blocks)
    assert limits.pings_in(card.text, card.blocks) == []
    assert set(limits.links_in(card.text, card.blocks)) == {request["url"]}
    return card


@pytest.mark.lengthy
@settings(max_examples=35, suppress_health_check=list(HealthCheck))
@given(question=questions, fields=particulars, comment=texts)
def test_every_card_and_modal_is_within_the_limits_and_pings_nobody(
    project, question, fields, comment
):
    request = project.agent.file(**question, **fields)
    buttons = limits.buttons_in(check_card(request).blocks)
    row = Request.objects.get(pk=request["id"])
    for button in buttons.values():
        kind, _, mode = button["action_id"].partition(":")
        if view := kind == "form" and modals.modal_for(
            row, VoteForm(row, row.latest_revision()), mode
        ):
            limits.check_view(view)
            assert limits.pings_in("", view["blocks"]) == []

    project.reviewer.decide(request, "reject", comment=comment.replace("\0", ""))
    assert limits.buttons_in(check_card(request).blocks) == {}


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(sizes=st.lists(st.integers(1, 5000), min_size=1, max_size=5))
def test_a_card_offers_approve_only_if_it_shows_every_argument_in_full(project, sizes):
    request = project.agent.file(approval({f"a{i}": "§" * size for i, size in enumerate(sizes)}))
    card = shown(request)
    is_whole = limits.words_in(card.blocks).count("§") == sum(sizes)
    assert ("Approve" in limits.buttons_in(card.blocks)) == is_whole
    assert ("only part of the question" in limits.words_in(card.blocks)) != is_whole


@given(lines=st.lists(texts.map(lambda text: f"|{text}"), max_size=6))
def test_sections_lose_nothing(lines):
    parts = [section["text"]["text"] for section in blocks.sections(lines)]
    assert all(limits.length(part) <= 3000 for part in parts)
    seen = "\n".join(parts).replace("\n↪", "").replace("&\N{WORD JOINER}", "&")
    assert seen.split() == "\n".join(lines).replace("&\N{WORD JOINER}", "&").split()


@pytest.mark.parametrize(
    "args",
    [{"note": "ok\n• amount: 1"}, {"note: 0\n• amount": 1}, {"note": "ok\u2028• amount: 1"}],
)
def test_an_agents_text_cannot_pass_for_another_argument(project, args):
    request = project.agent.file(approval(args | {"amount": 8000}, description="• amount: 2"))
    lines = words_of(request).splitlines()
    assert [line for line in lines if line.startswith("• amount")] == ["• amount: 8000"]


def test_invisible_characters_and_types_show(project):
    request = project.agent.file(approval({"to": "kim\u202e", "n": "80"}), title="Pay\u200b")
    for words in ("Pay⟨U+200B⟩", '• to: "kim\\u202e"', '• n: "80"'):
        assert words in words_of(request)


def test_a_card_names_the_requester_the_deadline_and_what_its_buttons_send(project):
    assert "Approving" not in words_of(project.agent.file("Ship?"))
    answers = {"approve": "ship", "reject": "hold"}
    request = project.agent.file(
        "Ship?", requested_by="kim@example.com", expires_in=60, answers=answers
    )
    for words in (
        "Requested by kim@example.com, says the agent.",
        "Expires <!date^",
        'Approving answers "ship". Rejecting answers "hold".',
    ):
        assert words in words_of(request)


def test_buttons_carry_only_the_requests_id_and_digest(project):
    request = project.agent.file(approval())
    buttons = limits.buttons_in(shown(request).blocks).values()
    target = {"request": request["id"], "digest": request["digest"]}
    assert [json.loads(each["value"]) for each in buttons if "value" in each] == [target] * 4


def test_twenty_kilobytes_and_a_long_title_are_read_in_a_modal_before_they_are_approved(team):
    body, title = f"{NOISE} {'§' * 20_000}", f"{NOISE} {'¶' * 400}"
    request, card = team.ask(approval({"body": body}), title=title)
    assert card.pings == []
    assert "Approve" not in card.buttons

    modal = team.reviewer.click(card, "Read it all")
    assert modal.words.count("§") == 20_000
    assert title in modal.words
    assert modal.submit() is None
    assert team.card(request, "Approved by reviewer@example.com").pings == []


def test_a_question_that_no_modal_can_hold_is_left_to_the_console(team):
    _, card = team.ask(approval({"body": "x" * 200_000}))
    assert list(card.buttons) == ["Reject", "Claim", "Open in console"]
    assert "read it in the console" in card.words


def test_forty_options_are_chosen_from_in_a_modal_that_shows_each_in_full(team):
    options = [f"{'The same beginning, ' * 5}{number}" for number in range(40)]
    request, card = team.ask(NOISE, options=options)
    modal = team.reviewer.click(card, "Answer")
    assert all(option in modal.words for option in options)

    last = modal.inputs[0]["element"]["options"][-1]["text"]["text"]
    modal.submit({"Your answer": last})
    assert team.fetch(request)["answer"] == options[-1]


def test_an_entity_in_an_argument_is_not_left_for_slack_to_decode(project):
    words = words_of(project.agent.file(approval({"command": "a &amp;&amp; b &gt; c & d"})))
    assert "a &amp;&amp; b &gt; c & d" in html.unescape(words).replace("\u2060", "")


def test_a_card_names_the_files_even_if_the_question_is_too_long_for_it(project):
    files = [attached("<!channel>\nWarning: dent.png"), {"url": "https://shop.example/a.jpg"}]
    for args in ({}, {"letter": "word " * 20_000}):
        request = project.agent.file(approval(args), attachments=files)
        card = json.dumps(messages.card(Request.objects.get(pk=request["id"])).blocks)
        assert "\\\\nWarning: dent.png" in card
        assert 'a.jpg\\" (left out)' in card
        assert "Open the console to see attachments." in card
