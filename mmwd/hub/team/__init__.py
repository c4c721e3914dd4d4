"""Shared projects: who has granted what, and answers from colleagues' memories."""
