"""The pages that read the whole record: all feedback, one event, and one thread."""
