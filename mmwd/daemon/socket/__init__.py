"""The Unix socket, and the shims and commands that call on it."""
