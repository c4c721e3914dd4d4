"""One memory for all of a developer's AI coding sessions."""

__version__ = "0.2.0"
