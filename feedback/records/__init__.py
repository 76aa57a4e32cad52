"""Feedback events: submit, move, query."""
