"""Reaching Kafka, with its logins, and being reached over HTTP."""
