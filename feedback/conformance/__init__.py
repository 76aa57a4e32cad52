"""Pytest suites for an author to subclass, with a fixture that gives their own implementation.

They need pytest, and neither Django nor a running desk.
"""

from feedback.conformance.buses import BusSuite
from feedback.conformance.channels import ChannelSuite
from feedback.conformance.handlers import HandlerSuite
from feedback.conformance.projections import ProjectionSuite

__all__ = ["BusSuite", "ChannelSuite", "HandlerSuite", "ProjectionSuite"]
