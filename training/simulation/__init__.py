"""Simulated metrics with planted faults, on which the vote is fitted and its quality is held."""
