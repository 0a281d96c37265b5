"""Series that move together: aligning them, and judging whether they still do."""
