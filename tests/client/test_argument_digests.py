"""The digest is RFC 8785's, and two different values never share one."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import SecretStr

from feedback.client.argument_digests import LARGEST_EXACT_INTEGER, canonical_json, digest_arguments

doubles = st.floats(allow_nan=False, allow_infinity=False)
scalars = st.none() | st.booleans() | st.text() | doubles
scalars |= st.integers(-LARGEST_EXACT_INTEGER, LARGEST_EXACT_INTEGER)


@given(st.dictionaries(st.text(), scalars | st.lists(scalars, max_size=3), max_size=4))
@example({"\U0001f600": "\x7f\u2028\x1f\b", "\ufb33": {"b": {}, "a": []}})
@example({"edges": [-0.0, 1e21, 1e21 - 2**17, 1e-6, 9.9e-7, 5e-324, 1e16, 100.0, 1.5e-5, 2.0**60]})
def test_canonical_json_is_what_another_implementation_writes(document):
    assert canonical_json(document).encode() == rfc8785.dumps(document)


def test_no_two_amounts_share_a_digest():
    amounts = [
        *(2**53 + step for step in (-1, 0, 1)),
        *(-(2**53), -(2**53) - 1, str(2**53), 10**400, 10**400 + 1),
        *(2.0**60, 1152921504606847000),
        *(0.1, Decimal("0.1"), Decimal("0.10000000000000000001"), 1, True),
    ]
    digests = {str(digest_arguments({"amount": amount}, [])) for amount in amounts}
    assert len(digests) == len(amounts)


def test_values_count_as_they_travel():
    @dataclass
    class Line:
        due: date
        price: Decimal

    typed = {"lines": (Line(date(2026, 1, 2), Decimal("1.50")),), "count": 2.0}
    as_json = {"count": 2, "lines": [{"due": "2026-01-02", "price": "1.50"}]}
    assert digest_arguments(typed, []) == digest_arguments(as_json, [])


@pytest.mark.parametrize("value", [SecretStr("a"), object(), {1: 2}, b"a", float("nan"), "\ud800"])
def test_a_value_with_no_exact_form_has_no_digest(value):
    with pytest.raises((TypeError, ValueError)):
        digest_arguments({"a": value}, [])


def test_a_mask_covers_its_own_place_and_changes_no_argument():
    def digest(args):
        return digest_arguments(args, [["auth", "key"], ["gone", 0]])

    args = {"auth": {"key": "one", "user": "kim"}}
    assert digest(args) == digest({"auth": {"key": "two", "user": "kim"}})
    assert digest(args) not in (
        digest({"auth": {"key": "one", "user": "lee"}}),
        digest({"auth": 1}),
    )
    assert args == {"auth": {"key": "one", "user": "kim"}}
