"""Stage 4: each member's distance from normal."""
