import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedback.domain.topics import check_pattern, matches, matches_any

names = st.sampled_from(["a", "b", "ab"])
topics = st.lists(names, min_size=1, max_size=4).map(".".join)
patterns = st.builds(
    lambda start, last: ".".join([*start, last]),
    st.lists(names | st.just("*"), max_size=3),
    names | st.sampled_from("*>"),
)


@pytest.mark.parametrize(
    ("pattern", "topic", "expected"),
    [
        ("request.*", "request.filed", True),
        ("request.*", "request", False),
        ("request.*", "request.a.b", False),
        ("request.>", "request.a.b", True),
        ("request.>", "request", False),
        ("*.expired", "feedback.expired", True),
        ("request", "requests", False),
        (">", "a", True),
    ],
)
def test_a_star_is_one_segment_and_an_arrow_is_the_rest(pattern, topic, expected):
    assert matches(pattern, topic) == expected


@given(patterns, topics)
def test_a_pattern_means_the_same_as_its_regular_expression(pattern, topic):
    expression = check_pattern(pattern).replace(".", r"\.").replace("*", "[^.]+").replace(">", ".+")
    assert matches(pattern, topic) == bool(re.fullmatch(expression, topic))


@given(topics, st.data())
def test_a_topic_matches_itself_and_each_widening_of_itself(topic, data):
    segments = topic.split(".")
    at = data.draw(st.integers(0, len(segments) - 1))
    assert matches(topic, topic)
    assert matches(".".join([*segments[:at], "*", *segments[at + 1 :]]), topic)
    assert matches(".".join([*segments[:at], ">"]), topic)


@given(st.lists(patterns), patterns, topics)
def test_a_further_pattern_loses_no_topic_and_a_repeated_one_adds_none(some, other, topic):
    assert matches_any([*some, other], topic) >= matches_any(some, topic)
    assert matches_any(some * 2, topic) == matches_any(some, topic)


@pytest.mark.parametrize("text", ["", ".", "a.", "a..b", ">.a", "a*", "a.>>", "A", "a b", "a\n"])
def test_what_is_no_pattern_is_refused(text):
    with pytest.raises(ValueError, match="between dots"):
        check_pattern(text)
