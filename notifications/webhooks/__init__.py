"""Log entries, posted to endpoints as Standard Webhooks."""
