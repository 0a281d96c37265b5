"""Backtests: running points through the engine, and measuring and writing the result."""
