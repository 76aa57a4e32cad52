"""A desk's data as a whole: backing it up, restoring it, and moving it to PostgreSQL."""
