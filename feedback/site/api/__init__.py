"""The HTTP API as a whole: the parts' routes, their description, and how a call fails."""
