"""Work that follows a commit: the outbox, leases, live updates and the dispatcher."""
