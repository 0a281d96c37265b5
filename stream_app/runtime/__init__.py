"""A worker as a process: its start and end, its rebalances, its HTTP endpoints, and its heartbeats."""
