"""Exports, made a page at a time: flat memory, and no lock or transaction kept meanwhile."""
