"""One module per command. Each imports what is slow inside its function, so that `--help` answers at once."""
