"""Fitting the models of groups: their relations, and what their pools learn from the history."""
