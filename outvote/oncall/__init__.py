"""What the person on call does with a running deployment. The commands and the console both call this."""
