"""Vectors for matches by meaning."""
