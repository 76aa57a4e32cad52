"""Routes, and the handlers that they send feedback to."""
