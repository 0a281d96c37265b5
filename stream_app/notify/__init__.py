"""The fourth agent: it reads the problem events, and tells each receiver of those that are for it."""
