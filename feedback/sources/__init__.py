"""Signals from outside: signed webhooks from other systems, and votes from an app's end users."""
