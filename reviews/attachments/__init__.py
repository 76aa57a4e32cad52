"""Keeping, checking and handing out the files of requests."""
