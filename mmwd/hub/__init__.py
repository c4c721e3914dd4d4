"""The server at which a person's machines meet."""
