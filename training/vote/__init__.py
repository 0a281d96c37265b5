"""Fitting the learned vote, once for all series. Only a developer runs this, and it needs torch."""
