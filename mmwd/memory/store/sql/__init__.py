"""The database interface, SQLite, and the archive's tables."""
