"""The hub's database, its backups and its replicas."""
