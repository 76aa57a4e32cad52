"""Signals, their rules, and what is derived from them."""
