"""The worker: Faust agents that take points from Kafka and publish events."""
