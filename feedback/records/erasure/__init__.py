"""Erasing events, threads, subjects and people; and doing so by age."""

from feedback.records.erasure.actions import erase_events

__all__ = ["erase_events"]
