"""The third agent: it reads the evidence of all shards in time order, and publishes problems."""
