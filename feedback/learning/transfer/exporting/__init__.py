"""Exports, made a page at a time: flat memory, no lock and no open transaction."""
