"""Queues and rules as admins read and try them. `reviews.actions` changes and applies them."""
