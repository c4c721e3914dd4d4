"""The index: a cache of the archive's words, and of where each message lies."""
