"""Stage 1: which points count, a counter's rate, and flatlines."""
