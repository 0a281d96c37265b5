"""All that runs per point. Nothing here does I/O."""
