"""The sample support agent behind `feedback-desk demo`."""
