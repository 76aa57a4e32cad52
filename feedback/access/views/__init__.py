"""Pages for signing in, and for managing members and keys."""
