"""Asking the hub for colleagues' work."""
