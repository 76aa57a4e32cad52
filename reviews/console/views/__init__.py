"""Thin views: they read, call an action, and render."""
