"""The members that read a window of recent residuals. A series that has none of them has no window."""
