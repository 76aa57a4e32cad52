"""The form on which a reviewer votes on a request."""
