"""The memory API: a memory for each end user of an app."""
