"""Thumbs up and thumbs down, cast from a browser with a token for one artifact."""
