import hashlib
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from feedback.client.documents import canonical, differences, fingerprint, same, value_at
from tests.support.samples import documents


class Order(BaseModel):
    tags: set[str]


@dataclass
class Line:
    count: int


def reversed_keys(document):
    if isinstance(document, dict):
        return {key: reversed_keys(document[key]) for key in reversed(document)}
    return [reversed_keys(item) for item in document] if isinstance(document, list) else document


def test_a_fingerprint_is_a_versioned_sha256():
    assert fingerprint({}) == "v1:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "null"),
        ({"b": 1, "a": [True, 1.5, 1.0]}, '{"a":[true,1.5,1.0],"b":1}'),
        ("é\0😀", r'"\u00e9\u0000\ud83d\ude00"'),
        ("\ud800", r'"\\ud800"'),
        (10**30, "1000000000000000000000000000000"),
        ({"pear", 10, "apple", 9}, '["apple","pear",10,9]'),
        ((1, 2), "[1,2]"),
        ({2: "x", None: "y"}, '{"2":"x","null":"y"}'),
        (float("nan"), '"nan"'),
        (Decimal("80.10"), '"80.10"'),
        (date(2026, 1, 2), '"2026-01-02"'),
        (datetime(2026, 1, 2, 3, 4, tzinfo=UTC), '"2026-01-02T03:04:00Z"'),
        (UUID(int=1), '"00000000-0000-0000-0000-000000000001"'),
        (b"\xff", '"_w=="'),
        (Order(tags={"b", "c", "a"}), '{"tags":["a","b","c"]}'),
        (Line(2), '{"count":2}'),
    ],
)
def test_the_text_behind_a_fingerprint_never_changes(value, text):
    assert fingerprint(value) == f"v1:{hashlib.sha256(text.encode()).hexdigest()}"


@given(documents())
def test_key_order_does_not_change_a_fingerprint(document):
    assert fingerprint(document) == fingerprint(reversed_keys(document))


@given(st.lists(st.integers(), unique=True), st.randoms())
def test_set_order_does_not_change_a_fingerprint(items, random):
    shuffled = random.sample(items, len(items))
    assert fingerprint(dict.fromkeys(items).keys()) == fingerprint(dict.fromkeys(shuffled).keys())


@given(documents(), documents())
def test_only_equal_documents_share_a_fingerprint(left, right):
    assert (fingerprint(left) == fingerprint(right)) == (canonical(left) == canonical(right))


def test_empty_values_are_all_different():
    empties = [None, False, 0, "", [], {}]
    assert [[same(a, b) for b in empties].count(True) for a in empties] == [1] * 6
    assert not same([True], [1])
    assert same([1], [1.0])


@given(documents(), documents())
def test_documents_differ_somewhere_unless_they_are_the_same(left, right):
    assert (not list(differences(left, right))) == same(left, right)


@pytest.mark.parametrize("path", [("a", 0), ("b",), ("list", "0"), ("list", 1), ("a", "b")])
def test_a_place_that_is_not_there_is_a_lookup_error(path):
    with pytest.raises(LookupError):
        value_at({"a": "text", "list": [1]}, path)
