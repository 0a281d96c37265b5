"""The vocabulary that every package shares: points, names, rules, verdicts, events, time and errors."""
