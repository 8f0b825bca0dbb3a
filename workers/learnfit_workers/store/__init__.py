"""The service's persistent state, in SQLite or PostgreSQL."""
