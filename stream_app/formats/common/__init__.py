"""What the formats share. Each format is one module in the folder above."""
