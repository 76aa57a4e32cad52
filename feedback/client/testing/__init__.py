"""Unit-testing an agent with no server."""

from feedback.client.testing.desk import FakeDesk

__all__ = ["FakeDesk"]
