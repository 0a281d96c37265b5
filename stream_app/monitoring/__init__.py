"""What a worker tells of itself: Prometheus metrics, and the faults that it carries on from."""
