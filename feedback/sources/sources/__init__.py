"""Incoming webhooks: each source signs its messages, and each message is one signal."""
