"""Changes in Redis, as records for the logs."""
