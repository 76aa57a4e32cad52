"""The rule form reads a value as it was meant, or asks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.documents import same
from reviews.console.conditions import ConditionRow, UnclearValue
from reviews.models import Rule
from tests.support.team import OVER_500, when
from tests.support.visitors import Visitor

NEW = "/settings/rules/auto/"


@pytest.mark.parametrize(
    ("operator", "typed", "meant"),
    [
        *(("eq", typed, 1500) for typed in ("1,500", "1 500", "1_500", "1'500", " 1500 ")),
        ("gt", "1,234,567.50", 1234567.5),
        ("gt", "0.500", 0.5),
        ("gt", "1.125", 1.125),
        ("eq", "True", True),
        ("ne", "FALSE", False),
        *(("eq", typed, "True") for typed in ('"True"', "'True'", "“True”")),
        *(("eq", text, text) for text in ("01234", "10.0.0.1", "NO", "O'Brien")),
        ("eq", '"Smith, Kim"', "Smith, Kim"),
        ("contains", "Smith, Kim", "Smith, Kim"),
        ("contains", "1,500", "1,500"),
        ("in", "1, 500", [1, 500]),
        ("in", "1,2,30", [1, 2, 30]),
        ("in", "True, false", [True, False]),
        ("in", "['EUR', 'USD']", ["EUR", "USD"]),
        ("in", '"Smith, Kim", Lee', ["Smith, Kim", "Lee"]),
        ("in", 'Lee, "1,500",', ["Lee", "1,500"]),
    ],
)
def test_a_value_is_read_as_meant(operator, typed, meant):
    assert same(ConditionRow("args.x", operator, typed).condition()["value"], meant)


@pytest.mark.parametrize(
    "row",
    [
        *(("args.x", "in", typed) for typed in ("1,500", "20, 1,500", "a; b", "a or b", "1, $5")),
        *(("args.x", "eq", t) for t in ("1.500", "1.500,00", "19,99", "$500", "5k", "yes", "None")),
        *(("args.x", "in", "EUR USD"), ("args.x", "eq", "EUR, USD"), ("args.x", "ne", "a,b")),
        ("args.x", "gt", "1.000.000"),
        ("tool", "eq", "refund, wire"),
        ("tool", "in", "refund_*"),
    ],
)
def test_a_value_in_doubt_is_not_guessed_at(row):
    with pytest.raises(UnclearValue):
        ConditionRow(*row).condition()


@given(st.integers(-(10**12), 10**12))
def test_a_number_with_separators_is_never_saved_as_another(number):
    assert same(ConditionRow("args.x", "eq", f"{number:,}").condition()["value"], number)
    if abs(number) >= 1000:
        with pytest.raises(UnclearValue):
            ConditionRow("args.x", "in", f"{number:,}").condition()


@given(
    st.sampled_from(["tool", "args.x"]), st.lists(st.text("15,.' *;[]$", max_size=6), min_size=1)
)
def test_whatever_the_api_saved_is_shown_so_that_it_reads_back(path, texts):
    for condition in (when(path, "in", texts), when(path, "eq", texts[0])):
        assert same(ConditionRow.showing(condition).condition(), condition)


def test_the_form_asks_beside_the_value_and_saves_nothing(project):
    ada = Visitor(project.member("admin", "admin"))
    page = ada.post(NEW, name="A", decision="reject", path="args.n", operator="in", value="1,500")
    assert (page.status, "Write 1500 for one, or 1, 500 for two" in page.text) == (422, True)
    assert project.admin.ok("GET", "/auto-rules")["items"] == []


def test_the_form_saves_and_shows_which_field_may_be_absent(project):
    ada = Visitor(project.member("admin", "admin"))
    rows = {"path": ["", "tool", "args.amount"], "operator": ["eq", "eq", "gt"]}
    rows |= {"value": ["", "refund", "500"], "may_be_absent": "3"}
    page = ada.post(NEW, name="A", decision="reject", **rows)
    assert "args.amount is over 500 (may be absent)" in page.text
    saved = project.admin.ok("GET", "/auto-rules/A")["conditions"]
    assert saved == [when("tool", "eq", "refund"), OVER_500 | {"may_be_absent": True}]
    html = ada.open(f"/settings/rules/{Rule.objects.get(project=project.id).id}/").html
    assert [f'"may_be_absent" value="{n}" checked' in html for n in (1, 2)] == [False, True]


def test_a_change_of_the_box_alone_is_a_change_for_a_form_opened_earlier():
    required, optional = (
        ConditionRow.showing(OVER_500 | {"may_be_absent": each}) for each in (False, True)
    )
    assert optional.in_words() == f"{required.in_words()} (may be absent)"
