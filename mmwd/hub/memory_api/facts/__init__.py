"""Draw dated facts from items."""
