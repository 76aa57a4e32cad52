"""Turning what agents send, and what became of it, into what a reviewer reads."""
