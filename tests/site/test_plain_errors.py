"""Errors are in the words of whoever made the slip, and not in a library's or a variable's."""

import pytest

from feedback.client.errors import Invalid
from feedback.client.wire.base import Seconds, Wire
from reviews.domain.policy import Addresses


class Settings(Wire):
    wait: Seconds = 1
    people: Addresses = []


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"wait": 1e12}, "wait: must be at most 10 years"),
        ({"people": ["a@example.com"] * 1001}, "people: must have at most 1,000 items"),
        ({"people": 3}, "people: must be a list"),
    ],
)
def test_a_bound(given, said):
    with pytest.raises(Invalid) as refusal:
        Settings.from_input(given)
    assert refusal.value.detail == said


def test_a_number_with_thousands_of_digits(project):
    reply = project.agent.post("/feedback", content=b'{"source": %s}' % (b"9" * 5000))
    assert reply.json()["detail"] == "body: A number has too many digits"
