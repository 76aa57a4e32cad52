"""Projects, the write transaction, the append-only log and the outbox."""
