"""Slack: cards that people decide on. Slack's libraries are imported only once a token is set."""
