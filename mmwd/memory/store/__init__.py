"""The archive: what a memory holds, and the only code that changes it."""
