"""Find what is broken, and the command that fixes it."""
