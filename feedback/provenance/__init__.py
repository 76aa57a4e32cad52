"""What langgraph-xai recorded of a run, and why its agent asked."""
