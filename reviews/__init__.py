"""Requests, policy, decisions, the inbox, and resuming what waits for them."""
