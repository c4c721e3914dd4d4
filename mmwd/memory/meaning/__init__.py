"""Matches by meaning. Only the worker imports `embedder` and `vectors`, which need the `semantic` extra."""
