"""What the engine holds for each series, and its stored form."""
