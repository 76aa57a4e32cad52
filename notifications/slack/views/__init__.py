"""Slack's route, and the pages on which Slack is set up."""
