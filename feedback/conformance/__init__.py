"""Pytest suites for an author to subclass, with a fixture that gives their own implementation.

They need pytest, and neither Django nor a running desk.
"""

from feedback.conformance.suites import BusSuite, ChannelSuite, HandlerSuite, ProjectionSuite

__all__ = ["BusSuite", "ChannelSuite", "HandlerSuite", "ProjectionSuite"]
