"""Telling people of answers that have not reached their graphs."""
