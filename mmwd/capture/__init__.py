"""Find the clients' files, follow them into the archive, and put them back."""
