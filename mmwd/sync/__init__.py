"""Keep a memory and its copy on a hub the same."""
