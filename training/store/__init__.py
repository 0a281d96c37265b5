"""Models in Redis. Workers import this, so it loads no fitting library."""
