"""A process from start to stop: Celery's worker and beat, and shutting down."""
