"""Stage 2: the value that a point was expected to have, and its residual."""
