"""The Model Context Protocol, and the tools that a memory offers through it."""
