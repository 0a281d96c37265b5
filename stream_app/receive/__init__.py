"""Prometheus' remote write, into the topic that the workers read."""
