"""What status reports, and how it is found out."""
