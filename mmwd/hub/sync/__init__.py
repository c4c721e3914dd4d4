"""The hub's half of sync."""
