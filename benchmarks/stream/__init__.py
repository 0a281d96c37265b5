"""Benchmarks of `outvote serve`, on a real Kafka and Redis."""
