"""List, read and count what a memory holds."""
