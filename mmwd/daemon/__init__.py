"""The background process: its socket, its supervised tasks and its status."""
