"""From the pools that are in trouble to problems: which went wrong together, and what to tell a person."""
