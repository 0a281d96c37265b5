"""The first agent's stage: decode the producers' messages, and route the points to shards."""
