"""The store, the embedded pool and the Celery app."""
