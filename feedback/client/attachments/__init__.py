"""The files that go with a request: how an agent gives them, their limits, and their storage."""
