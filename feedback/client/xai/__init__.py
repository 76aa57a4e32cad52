"""Sending what langgraph-xai records to the desk. Only `library` imports langgraph-xai."""
