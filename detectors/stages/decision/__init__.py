"""Stage 6, the vote: the members' scores become one score, a kind and a band."""
