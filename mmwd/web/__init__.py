"""Pages over a memory. Whoever serves them says, for each request, who is looking: see visitor.py."""
