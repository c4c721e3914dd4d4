"""The process that embeds text, and the task that looks after it."""
