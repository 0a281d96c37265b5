"""The training job: a model for each series, on many cores."""
