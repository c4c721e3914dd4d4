"""mmw-hub."""
