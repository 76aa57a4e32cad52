"""The operator's own code: loading it, calling it for a limited time, and redacting with it."""
