"""The tools of another MCP server, offered beside the local ones."""
