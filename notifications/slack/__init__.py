"""Slack as a chat: its transport, its set-up and its Block Kit.

Slack's libraries are slow to load, so they are imported only once a token is set.
"""
