"""What a worker writes for others to read: the internal topic's records, and rejects."""
