"""The indexes that a hub keeps open, and their upkeep."""
