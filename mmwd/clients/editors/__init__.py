"""The assistants inside editors, and what their stores have in common."""
