"""OAuth: apps, grants and tokens."""
