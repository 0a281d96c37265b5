"""What the console knows of its deployment. Threads keep it up to date, so that no request waits for Kafka."""
