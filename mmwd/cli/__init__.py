"""Arguments and printing for the commands."""
