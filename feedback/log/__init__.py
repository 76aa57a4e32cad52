"""Projects, the write transaction and the append-only log."""
