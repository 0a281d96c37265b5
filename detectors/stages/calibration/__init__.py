"""Stage 5: each member's distance becomes a score, on which 1 is the threshold."""
