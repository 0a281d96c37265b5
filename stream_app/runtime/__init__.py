"""A worker as a process: its start and end, its rebalances, and its HTTP endpoints."""
