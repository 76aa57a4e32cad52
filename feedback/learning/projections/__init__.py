"""The desk's own projections, kept in the write, and the operator's, kept from the outbox."""
