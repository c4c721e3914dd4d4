"""Find damage, survive it, and make and read backups."""
