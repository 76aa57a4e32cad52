import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.client.documents import same
from reviews.domain.merges import merged
from tests.support.samples import documents

A, B, C = ({"sku": sku, "count": 1} for sku in "abc")
MORE_B = B | {"count": 9}


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "wanted"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 3}, {"a": 2}),
        ({"a": 1}, {"a": True}, {"a": 1, "b": None}, {"a": True, "b": None}),
        ([A, B], [A, MORE_B], [B], [MORE_B]),
        ([A, B], [A, MORE_B], [B, C], [MORE_B, C]),
        ([A], [A, B], [A, C], [A, C, B]),
        ([A, C], [A, B], [A, B, C], [A, B]),
        ([A], [A, B], [A, B, C], [A, B, C]),
        ([A, B], [A, MORE_B], [A, B | {"count": 2}, C], [A, MORE_B]),
    ],
)
def test_both_edits_are_kept_and_no_item_is_doubled(base, mine, theirs, wanted):
    assert same(merged(base, mine, theirs), wanted)


@given(st.lists(documents(), min_size=4, max_size=4))
def test_edits_of_different_places_are_both_kept_either_way_round(values):
    left, right, my_left, their_right = values
    base = {"left": left, "right": right}
    mine, theirs = base | {"left": my_left}, base | {"right": their_right}
    wanted = {"left": my_left, "right": their_right}
    assert same(merged(base, mine, theirs), wanted)
    assert same(merged(base, theirs, mine), wanted)


@given(*[st.lists(st.integers(0, 9), unique=True, max_size=6)] * 3)
def test_a_merged_list_gains_no_repeat(base, mine, theirs):
    items = merged(base, mine, theirs)
    assert len(set(items)) == len(items)
    assert set(items) <= {*mine, *theirs}
