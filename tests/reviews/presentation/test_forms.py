"""Dates, lists and nested objects, in schemas as pydantic writes them."""

from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Literal

import pytest
from django.http import QueryDict
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, create_model

from feedback.client.dialects import Item
from feedback.client.documents import compact
from reviews.presentation.forms.fields import ABSENT
from reviews.presentation.forms.items import editor_for_arguments, editor_for_schema
from tests.support import samples


class Cabin(Enum):
    ECONOMY = "economy"
    BUSINESS = "business"


class Address(BaseModel):
    street: str
    country: str = "GB"


class Traveller(BaseModel):
    name: str
    born: date | None = None
    cabin: Cabin = Cabin.ECONOMY


class Trip(BaseModel):
    leaves: date
    returns: date | None = None
    travellers: list[Traveller] = Field(min_length=1)
    tags: list[str] = []
    home: Address
    billing: Address | None = None


class Tree(BaseModel):
    name: str
    left: "Tree | None" = None
    right: "Tree | None" = None
    children: list["Tree"] = []


LEAST = {"Leaves": "2026-12-31", "Travellers, new row 1, Name": "Kim", "Home, Street": "1 Elm"}


def answer_to(project, visitor, kind, default, fill):
    schema = create_model("Form", x=(kind, default)).model_json_schema()
    request = project.agent.file(response_schema=schema)
    page = visitor.press(visitor.open(request), fill=fill)
    return page, project.agent.fetch(request)["answer"]


def sent_args(project, request):
    return project.agent.fetch(request)["answer"]["args"]


def test_a_model_is_filled_in_without_any_json(project, kim):
    request = project.agent.file(response_schema=Trip.model_json_schema())
    page = kim.open(request)
    assert page.html.count('type="date"') == 3
    assert "JSON</span>" not in page.html
    kim.press(page, fill=LEAST | {"Tags, new row 1": "a, b"})
    assert project.agent.fetch(request)["answer"] == {
        "leaves": "2026-12-31",
        "travellers": [{"name": "Kim"}],
        "tags": ["a, b"],
        "home": {"street": "1 Elm", "country": "GB"},
    }


@pytest.mark.parametrize(
    ("fill", "label", "said"),
    [
        (
            {"Returns": "31/12/2026"},
            "Returns",
            "Type a date as year-month-day, such as 2026-12-31.",
        ),
        ({"Leaves": "2026-02-30"}, "Leaves", "Type a date as year-month-day, such as 2026-12-31."),
        ({"Billing, Country": "FR"}, "Billing, Street", "Fill this in."),
        (
            {"Travellers, new row 1, Name": ""},
            "Travellers, new row 1, Name",
            "Travellers must have at least 1 item.",
        ),
    ],
)
def test_an_error_says_what_to_type_and_keeps_what_was_typed(project, kim, fill, label, said):
    request = project.agent.file(response_schema=Trip.model_json_schema())
    page = kim.press(kim.open(request), fill=LEAST | fill)
    assert (page.status, page.error_at(label)) == (422, said)
    assert {name: page.fields[page.name_of(name)] for name in fill} == fill


def test_rows_are_added_without_scripts_and_blank_fields_are_no_fault_yet(project, kim):
    request = project.agent.file(response_schema=Trip.model_json_schema())
    page = kim.open(request)
    travellers = page.name_of("Travellers, new row 1, Name").partition("-new")[0]
    page = kim.press(page, "", add_row=travellers)
    assert page.status == 200
    page = kim.press(page, "", fill=LEAST, add_row=travellers)
    third = {"Travellers, new row 3, Name": "Lee", "Travellers, new row 3, Cabin": "1"}
    kim.press(page, fill=third)
    travellers = project.agent.fetch(request)["answer"]["travellers"]
    assert travellers == [{"name": "Kim"}, {"name": "Lee", "cabin": "business"}]


def test_more_rows_than_a_form_takes_are_refused_and_not_dropped(project, kim):
    request = project.agent.file(samples.approval({"to": ["a"]}))
    page = kim.open(request)
    far = page.name_of("to, new row 1").replace("-new1-", "-new999999-")
    page = kim.press(page, mode="edit", **{far: "b"})
    assert (page.status, "more rows than a form can take" in page.text) == (422, True)


@pytest.mark.parametrize(
    ("kind", "default", "fill", "sent"),
    [
        (str, "Thank you", {"X": ""}, ""),
        (str | None, "Thank you", {"X": ""}, None),
        (int | None, 3, {"X": ""}, None),
        (date | None, date(2026, 1, 1), {"X": ""}, None),
        (Cabin | None, Cabin.BUSINESS, {"X": ""}, None),
        (list[str], ["a"], {"X, row 1": ""}, []),
        (list[str] | None, ["a"], {"Remove X, row 1": "on"}, []),
        (Address | None, Address(street="1 Elm"), {"Remove X": "on"}, None),
        (Address, Address(street="a"), {"X, Country": ""}, {"street": "a", "country": ""}),
    ],
)
def test_emptying_a_field_does_not_bring_its_default_back(project, kim, kind, default, fill, sent):
    assert answer_to(project, kim, kind, default, fill)[1] == {"x": sent}


@pytest.mark.parametrize(("kind", "default"), [(int, 3), (date, date(2026, 1, 1))])
def test_a_default_that_cannot_be_empty_must_be_filled_in(project, kim, kind, default):
    page, answer = answer_to(project, kim, kind, default, {"X": ""})
    assert (page.error_at("X"), answer) == ("Fill this in.", None)


@pytest.mark.parametrize(
    ("kind", "fill", "sent"),
    [
        (datetime, {"X": "2026-12-31T14:30"}, "2026-12-31T14:30:00Z"),
        (datetime, {"X": "2026-12-31 14:30+02:00"}, "2026-12-31T14:30:00+02:00"),
        (time, {"X": "14:30"}, "14:30:00"),
        (int, {"X": "40.0"}, 40),
        (Decimal, {"X": "19.99"}, 19.99),
        (bool | None, {"X": "1"}, False),
        (Literal["a"] | Cabin, {"X": "2"}, "business"),
        (list[Cabin], {"X, new row 1": "1"}, ["business"]),
        (list[list[int]], {"X, new row 1, new row 1": "1"}, [[1]]),
        (list[date], {}, []),
        (dict[str, int], {"X": '{"a": 1}'}, {"a": 1}),
        (Tree, {"X, Name": "a"}, {"name": "a", "children": []}),
    ],
)
def test_each_type_gets_a_field_that_gives_that_type(project, kim, kind, fill, sent):
    assert compact(answer_to(project, kim, kind, ..., fill)[1]) == compact({"x": sent})


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [
        ("2026-12-31T14:30:00+02:00", "2026-12-31T15:00", "2026-12-31T15:00:00+02:00"),
        ("2026-12-31T14:30:00", "2026-12-31T15:00", "2026-12-31T15:00:00"),
        ("2026-12-31T14:30:00.250Z", "2026-12-31T14:30", "2026-12-31T14:30:00.250Z"),
        ("2026-12-31 14:30:05Z", "2026-12-31T14:30:05", "2026-12-31 14:30:05Z"),
    ],
)
def test_a_moment_keeps_its_zone_and_untouched_all_else(project, kim, before, typed, after):
    prompt = samples.approval({"at": before, "n": 1}, types={"at": "date-time"})
    request = project.agent.file(prompt)
    page = kim.open(request)
    assert 'type="datetime-local"' in page.html
    kim.press(page, mode="edit", fill={"at": typed, "n": "2"})
    assert sent_args(project, request) == {"at": after, "n": 2}


def test_a_fault_is_shown_at_its_row_after_an_earlier_one_is_removed(project, kim):
    counts = {"type": "array", "items": {"type": "integer", "maximum": 5}}
    schema = samples.tool_call_schema(args_schema={"properties": {"counts": counts}})
    request = project.agent.file(samples.tool_call({"counts": [1, 2, 3]}), response_schema=schema)
    fill = {"Remove counts, row 1": "on", "counts, row 3": "9"}
    page = kim.press(kim.open(request), mode="edit", fill=fill)
    errors = [page.error_at(f"counts, row {number}") for number in (2, 3)]
    assert errors == ["", "This must be at most 5."]


def test_with_no_schema_a_new_row_is_like_the_first(project, kim):
    args = {"items": [{"sku": "A", "count": 1, "memo": "x"}], "due": "2026-01-01"}
    request = project.agent.file(samples.approval(args))
    page = kim.open(request)
    assert 'type="date"' in page.html
    fill = {"items, new row 1, sku": "7", "items, new row 1, count": "2"}
    kim.press(page, mode="edit", fill=fill)
    assert sent_args(project, request)["items"][1] == {"sku": "7", "count": 2, "memo": ""}


def test_a_row_keeps_its_name_when_a_proposal_removes_the_one_before(project, kim, lee):
    project.admin.ok("PUT", "/queues/default", {"approvals_required": 2})
    request = project.agent.file(samples.approval({"to": ["a", "b"]}))
    before = kim.open(request)
    lee.press(lee.open(request), mode="edit", fill={"Remove to, row 1": "on"})
    assert kim.open(request).name_of("to, row 1") == before.name_of("to, row 2")


def test_a_long_list_is_one_box_with_an_item_on_each_line(project, kim):
    numbers = [1.0, *range(2, 40)]
    request = project.agent.file(samples.approval({"ids": numbers}))
    page = kim.press(kim.open(request), mode="edit", fill={"ids": "1.0\n2, 3"})
    assert page.error_at("ids").startswith("Line 2: This must be a number")
    kim.press(page, fill={"ids": "1.0\n\n 77 \n"})
    assert compact(sent_args(project, request)) == '{"ids":[1.0,77]}'


def schemas_of(inner):
    keywords = {
        "type": st.sampled_from(["string", "integer", "array", "object", ["number", "null"]]),
        "format": st.sampled_from(["date", "date-time", "time"]),
        "default": samples.documents() | st.just("2026-12-31"),
        "items": inner,
        "properties": st.dictionaries(st.sampled_from("ab"), inner),
        "anyOf": st.lists(inner | st.just({"type": "null"}), min_size=1, max_size=2),
    }
    return st.fixed_dictionaries({}, optional=keywords)


LEAVES = st.sampled_from([True, {}, {"$ref": "#/$defs/Self"}, {"enum": [1, "a", None]}])


@settings(derandomize=True, max_examples=150)
@given(st.recursive(LEAVES, schemas_of, max_leaves=5), samples.documents(st.sampled_from("ab")))
def test_under_any_schema_untouched_fields_give_the_value_back(schema, value):
    root, args = {"properties": {"x": schema}, "$defs": {"Self": schema}}, {"x": value}
    editor = editor_for_arguments("edit0", Item((), "f", args, args_schema=root), args, [])
    form = editor_for_schema("respond0", root)
    for each in (editor, form):
        posted = QueryDict(mutable=True)
        posted.update({field.name: field.text for field in each.fields})
        assert len(posted) == len(each.fields), "two fields share a name"
        each.bind(posted)
    assert compact(editor.read()) == compact(args)
    assert (form.read() is ABSENT) == any(field.errors for field in form.fields)
