"""Where history lives. Each source gives `Points`, and names a series as the stream does."""
