"""Erasure of events, threads, subjects and people: on an admin's request, or by age."""
