"""Read what is new in a source, mask it and store it."""
