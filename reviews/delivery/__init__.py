"""The desk's side of getting an answer back to a paused graph."""
