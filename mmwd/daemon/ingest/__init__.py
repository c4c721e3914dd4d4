"""Capture and index what is new: when, and in which process."""
