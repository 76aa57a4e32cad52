"""Wires the parts together: settings, URLs, the server, Celery and the command line."""

DEFAULT_DATA_DIR = "~/.feedback-desk"
