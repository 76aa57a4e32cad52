"""Sending events without making the agent wait, whether or not the desk is there."""
