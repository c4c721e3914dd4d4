"""The commands of mmwctl."""
