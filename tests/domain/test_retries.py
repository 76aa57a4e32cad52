from hypothesis import given
from hypothesis import strategies as st

from feedback.domain.retries import back_off


@given(st.integers(1, 10))
def test_the_delay_doubles_with_each_failure(failures):
    assert 2 ** (failures - 2) <= back_off(failures) <= 2 ** (failures - 1)


@given(st.integers(11, 10**6))
def test_the_delay_stops_growing_at_ten_minutes(failures):
    assert 300 <= back_off(failures) <= 600
