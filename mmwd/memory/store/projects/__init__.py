"""What a project is, and what a folder or a project's name covers."""
