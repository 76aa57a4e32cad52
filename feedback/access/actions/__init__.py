"""Changes to members and keys."""
