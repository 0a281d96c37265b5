"""What the people on call tell Outvote: mutes, and feedback on what it reported."""
