"""Channels that tell people and programs about the record: one folder for each."""
