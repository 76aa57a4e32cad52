"""Edit forms, and forms made from a schema."""

import json

import pytest
from hypothesis import HealthCheck, example, given, settings

from feedback.client.documents import compact
from tests.reviews.console.scenes import BOOKING
from tests.support import samples


def edit(project, visitor, args, fill, **fields):
    request = project.agent.file(samples.approval(args), **fields)
    page = visitor.press(visitor.open(request), mode="edit", fill=fill)
    return page, (project.agent.fetch(request)["answer"] or {}).get("args")


@pytest.mark.lengthy
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(samples.documents())
@example(["\nfirst", "a\r\nb", 2**70, 1.0, -0.0, 1e22])
@example({"a": "\n\nx ", "b": "a\r\nb", "c": "a\rb\n", "d": "\0", "e": "", "f": 0.1 + 0.2})
@example({"a.b": 1, "a": {"b": 2**70}, "items": "</textarea>", "": None, "mixed": "a\r\nb\nc"})
def test_an_untouched_field_comes_back_exactly(project, kim, value):
    _, sent = edit(project, kim, {"changed": 1, "kept": value}, {"changed": "2"})
    assert compact(sent) == compact({"changed": 2, "kept": value})


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [
        ("a\nb", "a\nc", "a\nc"),
        ("a\r\nb", "a\nc", "a\r\nc"),
        ("a", "", ""),
        ("a", " 12 ", " 12 "),
        ("a\xa0b", "a\xa0c", "a\xa0c"),
        ("a\0", '"b\\u0000"', "b\0"),
        (1, "1180591620717411303425", 2**70 + 1),
        (1.5, "2", 2.0),
        (True, "1", False),
        (None, '"now"', "now"),
        (None, "[1,\n2]", [1, 2]),
    ],
)
def test_an_edit_keeps_its_type(project, kim, before, typed, after):
    _, sent = edit(project, kim, {"x": before}, {"x": typed})
    assert compact(sent) == compact({"x": after})


@pytest.mark.parametrize(
    ("before", "typed", "said"),
    [
        (1, "eighty", "must be a number"),
        (1, "true", "must be a number"),
        (1, "1e999", "must be a number"),
        (1, "9" * 5000, "must be a number"),
        (1, "", "Fill this in"),
        (None, "[1,", "with text in double quotes. Look at line 1, column"),
        ([[1]] * 31, "a, b", "Type JSON, such as [&quot;a&quot;, &quot;b&quot;]"),
        ([[1]] * 31, '[["one"]]', "0.0 must stay of type number"),
        (None, "[NaN]", "cannot carry"),
        (None, '["\\ud800"]', "cannot carry"),
        (None, '[{"a": 1, "a": 2}]', "same key twice"),
        (None, "[" * 100_000, "cannot carry"),
        ([{"token": "abcdef123"}] * 31, '[{"token": "mine"}]', "0.token is masked"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_edit_is_refused_at_its_field_and_kept(project, kim, before, typed, said):
    page, sent = edit(project, kim, {"x": before, "y": "old"}, {"x": typed, "y": "new"})
    assert (page.status, sent) == (422, None)
    assert said in page.error_at("x")
    assert [page.fields[page.name_of(label)] for label in "xy"] == [typed, "new"]
    assert page.fields["item0-mode"] == "edit"


def test_nesting_past_the_limit_is_refused(project, kim):
    page, sent = edit(project, kim, {"x": None}, {"x": "[" * 70 + "]" * 70})
    assert (page.status, sent) == (422, None)
    assert "nested deeper" in page.text


def test_a_masked_value_has_no_field(project, kim):
    request = project.agent.file(samples.approval({"n": 1, "auth": {"password": "hunter-22"}}))
    page = kim.open(request)
    assert "hunter-22" not in page.html
    assert "[masked]" not in page.fields.values()
    assert "Masked, so it cannot be edited" in page.text
    assert "Approved with edits" in kim.press(page, mode="edit", fill={"n": "2"}).text


def test_a_preview_shows_the_words_that_change_and_decides_nothing(project, kim):
    request = project.agent.file(samples.approval({"body": "We will refund you today."}))
    typed = {"body": "We will <b>call</b> you today."}
    page = kim.press(kim.open(request), "preview", mode="edit", fill=typed)
    assert "We will <del>refund</del><ins>&lt;b&gt;call&lt;/b&gt;</ins> you today." in page.html
    assert project.agent.fetch(request)["state"] == "pending"


def test_fields_that_are_not_on_show_are_not_sent(project, kim):
    request = project.agent.file(samples.approval())
    kim.press(kim.open(request), mode="approve", fill={"amount": "nonsense"})
    assert "args" not in project.agent.fetch(request)["answer"]


def test_a_tools_schema_adds_its_optional_arguments_and_its_rules(project, kim):
    declared = {"amount": {"type": "integer", "maximum": 100}, "memo": {"type": "string"}}
    schema = samples.tool_call_schema(args_schema={"properties": declared})
    request = project.agent.file(samples.tool_call(), response_schema=schema)
    page = kim.press(kim.open(request), mode="edit", fill={"amount": "101", "memo": "Sorry"})
    assert "must be at most 100" in page.error_at("amount")
    kim.press(page, fill={"amount": "99"})
    sent = project.agent.fetch(request)["answer"]["edited_action"]["args"]
    assert sent == {"order": "A-1", "amount": 99, "memo": "Sorry"}


def test_very_many_arguments_are_edited_as_one_document(project, kim):
    args = {f"k{number}": number for number in range(200)}
    _, sent = edit(project, kim, args, {"Arguments": compact(args | {"k7": 0})})
    assert sent == args | {"k7": 0}


def test_as_json_a_nested_object_gains_and_loses_keys_and_typing_is_kept(project, kim):
    args = {"n": 1, "to": {"name": "Kim", "fax": "1"}, "password": "hunter-22"}
    request = project.agent.file(samples.approval(args))
    page = kim.press(kim.open(request), "", mode="edit", fill={"n": "two"}, as_json="item0")
    assert page.error_at("n") == "This must be a number, such as 12 or 0.5."

    page = kim.press(page, "", fill={"n": "2"}, as_json="item0")
    shown = json.loads(page.fields[page.name_of("Arguments")])
    assert shown == args | {"n": 2, "password": "[masked]"}
    assert "Edit as JSON" not in page.buttons

    for wrong, said in (({"password": "mine"}, "is masked"), ({"m": 1}, "not an argument")):
        page = kim.press(page, fill={"Arguments": compact(shown | wrong)})
        assert said in page.error_at("Arguments")
    edited = shown | {"to": {"name": "Kim", "email": "kim@example.com"}}
    kim.press(page, fill={"Arguments": compact(edited)})
    assert project.agent.fetch(request)["answer"]["args"] == edited


def test_a_schema_becomes_fields(project, kim):
    request = project.agent.file(response_schema=BOOKING)
    page = kim.press(kim.open(request), fill={"Nights": "0"})
    assert page.error_at("Breakfast") == "Choose one."
    assert "Breakfast YesNo" in page.text
    page = kim.press(page, fill={"Breakfast": "1"})
    assert "must be at least 1" in page.error_at("Nights")
    kim.press(page, fill={"Nights": "2", "Guests, new row 1": "Kim"})
    answer = {"room": "double", "nights": 2, "breakfast": False, "guests": ["Kim"]}
    assert project.agent.fetch(request)["answer"] == answer


@pytest.mark.parametrize(
    ("schema", "typed", "answer"),
    [
        ({"type": "string"}, "no\nthanks", "no\nthanks"),
        ({"type": "integer"}, "0", 0),
        ({"type": ["string", "null"]}, "", None),
        ({"$ref": "#/$defs/A", "$defs": {"A": {"enum": ["x", "y"]}}}, "1", "y"),
        ({}, "null", None),
        ({"oneOf": [{"type": "array"}, {"type": "number"}]}, "[]", []),
        ({"properties": {"a": True}, "required": ["b"]}, '{"b": 1}', {"b": 1}),
    ],
)
def test_a_schema_without_plain_properties_is_one_field(project, kim, schema, typed, answer):
    request = project.agent.file(response_schema=schema)
    kim.press(kim.open(request), fill={"Your answer": typed})
    closed = project.agent.fetch(request)
    assert (closed["state"], closed["answer"]) == ("answered", answer)
