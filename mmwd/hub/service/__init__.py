"""The memory API: one memory for each end user of an app, over REST and MCP."""
