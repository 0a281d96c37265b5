"""The second agent's stage: reorder a shard's points, score them, and checkpoint."""
