"""Keeping the state behind each partition of an internal topic in Redis, and taking it over from another worker."""
