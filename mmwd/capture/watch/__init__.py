"""Find out which source files have something new."""
