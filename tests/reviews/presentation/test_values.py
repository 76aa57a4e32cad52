"""What is shown is what is approved."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviews.presentation.diffs import difference
from reviews.presentation.text import has_unseen, json_text, literal, markdown
from reviews.presentation.values import value_html
from tests.reviews.console.scenes import DIALECTS, PausedThread, question
from tests.support import samples

HOSTILE = "<img src=x>\u202e"


@pytest.mark.parametrize("character", "\0\x1b\r\xa0\xad\u200b\u200d\u202e\u2066\ufeff\U000e0041")
def test_invisible_characters_are_named(character):
    for render in (literal, markdown, value_html):
        html = render(f"pay{character}pal")
        assert character not in html
        assert f">U+{ord(character):04X}<" in html


@pytest.mark.parametrize("text", ["a\tb\r\nc", "👩\u200d💻 ❤\ufe0f", "می\u200cخواهم", "שלום"])
def test_ordinary_text_is_left_alone(text):
    assert literal(text) == text


@given(samples.documents())
def test_raw_json_reads_back_and_hides_nothing(document):
    assert json.loads(json_text(document)) == document
    assert not has_unseen(json_text(document))


@given(*[st.text("ab 1.,", max_size=30)] * 2)
def test_a_diff_holds_all_of_both_texts(before, after):
    html = difference(before, after)
    assert re.sub("<ins>.*?</ins>|<.*?>", "", html) == before
    assert re.sub("<del>.*?</del>|<.*?>", "", html) == after


def test_a_removed_item_is_marked_whole():
    assert "<del>&quot;a@x.org&quot;," in difference(["a@x.org", "b@x.org"], ["b@x.org"])


def test_a_long_text_with_one_change_marks_one_word():
    words = "word " * 50_000
    assert " <del>old</del><ins>new</ins> " in difference(
        f"{words}old {words}", f"{words}new {words}"
    )


@pytest.mark.parametrize(
    ("text", "banned"),
    [
        ("<script>alert(1)</script>", "<script"),
        ("![x](https://example.com/pixel.png)", "<img"),
        ("[x](javascript:alert(1))", "href"),
        ("[x](/sign-out/)", "href"),
        ("# Approved by your manager", "<h1"),
        ("a&#x202e;b", "\u202e"),
    ],
)
def test_a_description_can_do_nothing_but_describe(text, banned):
    assert banned not in markdown(text)


def test_a_very_long_description_is_shown_whole_as_text():
    assert "**a** &lt;b&gt;" * 5000 in markdown("**a** <b>" * 5000)


def test_descriptions_are_markdown_and_arguments_are_not(project, kim):
    prompt = samples.approval({"body": "**as typed**"}, description="**Careful**\n\n[a]: b")
    page = kim.open(project.agent.file(prompt))
    assert "<strong>Careful</strong>" in page.html
    assert "[a]: b" in page.text
    assert "<strong>as typed" not in page.html


def test_values_that_look_alike_are_told_apart():
    values = [80, "80", " 80", "80\n", None, "null", "", [], {}, "[masked]"]
    shown = [*map(value_html, values), value_html("[masked]", masked=[()])]
    assert len(set(shown)) == len(shown)


def test_nothing_is_cut_however_deep(project, kim):
    args = {"long": "x" * 50_000 + "END", "deep": samples.nested(50), "rows": [{"a": "CELL"}]}
    html = kim.open(project.agent.file(samples.approval(args))).html
    table = html[html.index('class="as-shown"') : html.index("when-edit")]
    assert args["long"] in table
    assert table.count("&quot;a&quot;") + table.count("<bdi>a</bdi>") == 50
    assert "CELL" in table


def test_no_text_of_an_agents_becomes_markup_or_turns_the_page_round(project, kim):
    args = {HOSTILE: HOSTILE, "rows": [{HOSTILE: HOSTILE}], "pairs": {HOSTILE: [HOSTILE]}}
    named = dict.fromkeys(("title", "queue", "requested_by", "subject_id"), HOSTILE)
    asked = question(
        prompt=samples.approval(args, action=HOSTILE, description=HOSTILE),
        links=[{"url": "https://example.com/", "label": HOSTILE}],
        metadata=args,
        **named,
    )
    schema = {"properties": {HOSTILE: {"description": HOSTILE, "enum": [HOSTILE]}}}
    others = (
        question("b", prompt=HOSTILE, options=[HOSTILE]),
        question("c", prompt=args, response_schema=schema),
    )
    thread = PausedThread(project.agent, asked, *others, graph=HOSTILE, version=HOSTILE)
    targets = ["/", "/?view=decided", "/graphs/", *thread.requests]
    pages = [kim.open(target) for target in targets]
    kim.press(kim.open(thread.request), comment=HOSTILE, note=HOSTILE)
    pages += [kim.open(target) for target in targets]
    tools = [{"name": HOSTILE, "status": HOSTILE, "detail": HOSTILE}]
    thread.deliver(state="failed", cause=HOSTILE, tools=tools, result=args)
    for page in [*pages, *(kim.open(target) for target in targets)]:
        assert page.status == 200
        assert "<img src=x" not in page.html
        assert "\u202e" not in page.text


def test_the_agents_claims_are_shown_as_such(project, kim):
    text = kim.open(project.agent.file(**DIALECTS["approval"])).text
    assert "sam@example.comas the agent claims" in text
    assert "Order A-1 shop.example" in text
    assert "channelemail" in text
