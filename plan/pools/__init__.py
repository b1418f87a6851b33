"""Rules and readiness for any pool."""
