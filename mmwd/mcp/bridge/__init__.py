"""A client of another MCP server, whose tools the shim serves beside its own."""
