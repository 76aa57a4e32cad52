"""Requests as Slack shows them. Nothing here calls Slack or writes."""
